# Two replicas on your PostgreSQL. docs/guide/6-deploy.md says what to put in the secret `forage`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: forage
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: forage}
  template:
    metadata:
      labels: {app: forage}
    spec:
      automountServiceAccountToken: false
      # The service would otherwise add variables that start with FORAGE_.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: forage
          image: registry.example.com/forage:0.1.0
          args: [serve]
          envFrom:
            - secretRef: {name: forage}
          ports:
            - {name: http, containerPort: 8080}
          # Nothing is answered until the model has loaded, which may take minutes for a large shop.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
          lifecycle:
            # Forage stops accepting at SIGTERM, so the service must first stop sending to it.
            preStop:
              sleep: {seconds: 10}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: forage
spec:
  selector: {app: forage}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: forage
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: forage}
