# One watcher on each node. Set `image` to where you have pushed the Containerfile's.
apiVersion: v1
kind: Namespace
metadata:
  name: jitscope
  labels:
    # The lower levels of Pod Security forbid hostPID and these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: jitscope
  namespace: jitscope
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: jitscope}
  template:
    metadata:
      labels: {app.kubernetes.io/name: jitscope}
    spec:
      # It must see the node's processes. Through process 1 it also reads the containers' names, so
      # no runtime's folder or socket is mounted.
      hostPID: true
      # It never calls the API server.
      automountServiceAccountToken: false
      nodeSelector: {kubernetes.io/os: linux, kubernetes.io/arch: amd64}
      tolerations: [{operator: Exists}]
      containers:
        - name: jitscope
          image: jitscope:0.1.0
          args: [watch, --config, /etc/jitscope.conf, --log-format, json, --metrics-listen, "0.0.0.0:9401"]
          env:
            # Else reports would have the pod's name for their host.
            - name: JITSCOPE_HOST
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports: [{name: metrics, containerPort: 9401}]
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 10m, memory: 192Mi}
            # BPF's maps count, and so do the workers that make reports.
            limits: {memory: 2Gi}
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            # The default profiles keep a container from the processes of the host and of others.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
            seccompProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add:
                - SYS_ADMIN        # loads BPF programs, places uprobes, and opens mapped files
                - SYS_PTRACE       # reads other processes' memory and mappings
                - DAC_READ_SEARCH  # opens their files, which other users own
                - SETUID           # parses those files as a user with no rights
                - SETGID           # and in no group
                - KILL             # ends such a parser if it hangs
                - SYSLOG           # reads the kernel's symbols, to tell which limit an OOM kill hit
          volumeMounts:
            - {name: reports, mountPath: /var/lib/jitscope}
            - {name: sockets, mountPath: /run/jitscope}
      volumes:
        # The reports outlive the pod.
        - name: reports
          hostPath: {path: /var/lib/jitscope, type: DirectoryOrCreate}
        # For `jitscope trace`, in `kubectl exec`.
        - name: sockets
          emptyDir: {}
