# Alert rules for Turnwise. Every server reports the whole deployment, so each rule takes `max` over
# the servers of one job. Give each deployment a job of its own, and fit the thresholds to your work.
groups:
  - name: turnwise
    rules:
      - alert: TurnwiseDown
        # A job that reported within the last day, and of which no server does now.
        expr: group by (job) (last_over_time(turnwise_database_up[1d])) unless group by (job) (turnwise_database_up)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No server of {{ $labels.job }} answers.

      - alert: TurnwiseDatabaseDown
        expr: turnwise_database_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read the database. Its log has the cause."

      - alert: TurnwiseWorkIsLate
        # Work that a pause, a limit or a governor holds does not count.
        expr: max by (job, queue) (turnwise_oldest_late_seconds) > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A task on {{ $labels.queue }} has waited over 10 minutes, and nothing holds it.

      - alert: TurnwiseNothingStarts
        expr: |
          max by (job, queue) (turnwise_oldest_late_seconds{queue!=""}) > 300
          unless max by (job, queue) (increase(turnwise_task_starts_total[5m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Work is due on {{ $labels.queue }}, and no worker takes any.

      - alert: TurnwiseKeyStalled
        expr: max by (job, queue, cause) (turnwise_stalled_keys{cause!="limit"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Keys on {{ $labels.queue }} get no start ({{ $labels.cause }}). `turnwise doctor` names them.

      - alert: TurnwiseTasksFailing
        # The floor of six a minute keeps a quiet queue's odd failure from counting.
        expr: |
          max by (job, queue, type) (rate(turnwise_task_failures_total[5m])) > 0.1
          and max by (job, queue, type) (rate(turnwise_task_failures_total[5m]))
            > max by (job, queue, type) (rate(turnwise_task_completions_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Most executions of {{ $labels.type }} on {{ $labels.queue }} fail.

      - alert: TurnwiseTasksParked
        expr: max by (job, queue) (turnwise_tasks{state="parked"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Tasks on {{ $labels.queue }} are parked until someone redrives or cancels them.

      - alert: TurnwisePolicyQuarantined
        expr: max by (job, queue, slot, policy) (turnwise_policy_quarantined) == 1
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.slot }} policy {{ $labels.policy }} is quarantined. Roll it back, or bind a mended one.

      - alert: TurnwiseServerErrors
        expr: |
          sum by (job, instance) (rate(turnwise_http_requests_total{status=~"5.."}[5m]))
          / sum by (job, instance) (rate(turnwise_http_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} fails more than 5% of its requests."
