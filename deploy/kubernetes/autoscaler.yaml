apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: pcaserve
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: pcaserve
  minReplicas: 2
  # With a rollout's extra pod, their connections still fit PostgreSQL's default of 100.
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
  behavior:
    scaleDown:
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
