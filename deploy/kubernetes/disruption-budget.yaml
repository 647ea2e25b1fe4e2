apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: pcaserve
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: pcaserve
