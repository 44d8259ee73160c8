groups:
  - name: jitscope
    rules:
      # A native program, or a runtime that dies between two scrapes, has no 0 before its first crash.
      - alert: JitscopeCrash
        expr: |
          increase(jitscope_crashes_total[10m]) > 0
          or (jitscope_crashes_total > 0 unless last_over_time(jitscope_crashes_total[1h] offset 10m))
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} crashed on {{ $labels.instance }}: {{ $labels.cause }}"
          description: "On that host, 'jitscope crashes --since 1h' lists the reports."

      - alert: JitscopeCrashLoop
        expr: sum by (service) (increase(jitscope_crashes_total[30m])) >= 5
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.service }} crashed {{ $value | humanize }} times in 30 minutes"

      - alert: JitscopeLongPauses
        expr: |
          sum by (instance, service) (
            increase(jvm_safepoint_pause_seconds_count[5m])
              - ignoring (le) increase(jvm_safepoint_pause_seconds_bucket{le="1.0"}[5m])
            or increase(dotnet_suspension_pause_seconds_count[5m])
              - ignoring (le) increase(dotnet_suspension_pause_seconds_bucket{le="1.0"}[5m])
            or increase(mono_world_pause_seconds_count[5m])
              - ignoring (le) increase(mono_world_pause_seconds_bucket{le="1.0"}[5m])
          ) > 0.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.service }} on {{ $labels.instance }} stopped all threads for over a second"
          description: "On that host, 'jitscope trace show --since 15m' has each pause and its cause."

      - alert: JitscopeLostEvents
        expr: |
          sum by (instance) (increase(jitscope_lost_records_total[10m])) > 0
          or sum by (instance) (increase(jitscope_unstored_reports_total[10m])) > 0
          or sum by (instance) (increase(jitscope_unwatched_processes_total[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "jitscope on {{ $labels.instance }} has lost records, reports or processes"
          description: "Its log says which. Free some disk space, or raise capture-buffer."

      - alert: JitscopeDegradedRuntime
        expr: jitscope_process_degraded == 1 or jitscope_process_up == 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "jitscope cannot fully read {{ $labels.service }} on {{ $labels.instance }}"
          description: "On that host, 'jitscope ps' says what is lacking and why."

      - alert: JitscopeDown
        expr: up{job="jitscope"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "jitscope on {{ $labels.instance }} does not answer, so crashes may go unreported"
