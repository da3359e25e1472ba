# Each replica reports the whole fleet, so the rules take the greatest value.
groups:
  - name: casement
    rules:
      - alert: CasementDown
        expr: absent(casement_cluster_readable == 1)
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: No Casement worker runs that can read the cluster.
          description: Nodes go on serving, but their certificates are not renewed. Read the worker's log.
      - alert: CasementBridgeDown
        expr: max by (namespace) (casement_bridge_temporal_up) == 0 or min by (namespace) (max by (namespace, watch) (casement_bridge_watch_up)) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Casement cannot reach Temporal, or cannot watch the cluster.
          description: Run "casement check".
      - alert: CasementHostStuck
        expr: max by (namespace, host) (casement_host_stuck_seconds) > 1800
        labels: { severity: warning }
        annotations:
          summary: Windows host {{ $labels.host }} has needed attention for over half an hour.
          description: Run "casement status {{ $labels.host }}".
      - alert: CasementDrainBlocked
        expr: max by (namespace, host) (casement_drain_blocked_seconds) > 900
        labels: { severity: warning }
        annotations:
          summary: The drain of {{ $labels.host }} has been blocked for a quarter of an hour.
          description: '"casement status {{ $labels.host }}" names the pod and its budget.'
      - alert: CasementSlotsStuck
        expr: count by (namespace) (casement_slot_wait_seconds) > 0 and sum by (namespace) (increase(casement_step_duration_seconds_count{step="returnToService"}[2h])) == 0
        for: 2h
        labels: { severity: warning }
        annotations:
          summary: Nodes wait for a slot, and none has come back into service for hours.
          description: '"casement rollout status" names the holders.'
      - alert: CasementRolloutHalted
        expr: max by (namespace) (casement_fleet_problems{reason=~"RolloutHalted|SettingsHalted"}) > 0
        labels: { severity: warning }
        annotations:
          summary: A node failed on the new release or settings, and the rollout has halted.
          description: Run "casement rollout status".
      - alert: CasementRemovalPending
        expr: max by (namespace) (casement_fleet_problems{reason="RemovalPending"}) > 0
        labels: { severity: critical }
        annotations:
          summary: Windows hosts have been unlisted, and are about to be removed.
          description: If that is a slip, put the entries of windows-instances back now.
      - alert: CasementMisconfigured
        expr: max by (namespace, reason) (casement_fleet_problems{reason!~"RolloutHalted|SettingsHalted|RemovalPending|HostsNeedAttention"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: The fleet has the problem {{ $labels.reason }}.
          description: Run "casement status".
