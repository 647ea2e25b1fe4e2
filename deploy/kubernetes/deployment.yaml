apiVersion: apps/v1
kind: Deployment
metadata:
  name: pcaserve
spec:
  # The autoscaler owns the number of replicas.
  minReadySeconds: 5
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  template:
    spec:
      # Otherwise the Service sets PCASERVE_PORT=tcp://..., which is no port.
      enableServiceLinks: false
      automountServiceAccountToken: false
      # The delay, one drain for requests and one for jobs, and some to spare.
      terminationGracePeriodSeconds: 70
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: pcaserve
      containers:
        - name: pcaserve
          image: pcaserve
          # Read-only, so that without a database URL a pod fails, and keeps no registry of its own.
          workingDir: /
          envFrom:
            - configMapRef:
                name: pcaserve
            - secretRef:
                name: pcaserve
          ports:
            - name: http
              containerPort: 8000
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 3
            failureThreshold: 3
          resources:
            requests: {cpu: "1", memory: 2Gi, ephemeral-storage: 4Gi}
            # Fits start as many threads as the CPU limit allows.
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: scratch
              mountPath: /scratch
      volumes:
        - name: scratch
          emptyDir: {}
