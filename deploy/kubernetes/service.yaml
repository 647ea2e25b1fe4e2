apiVersion: v1
kind: Service
metadata:
  name: pcaserve
spec:
  ports:
    - name: http
      port: 80
      targetPort: http
