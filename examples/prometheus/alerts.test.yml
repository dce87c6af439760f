# promtool test rules alerts.test.yml
# Each case has series that must alert, beside similar ones that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: every server is gone, not just one
    interval: 1m
    input_series:
      - {series: 'turnwise_database_up{job="gone", instance="a"}', values: 1x5 stale}
      - {series: 'turnwise_database_up{job="shrunk", instance="a"}', values: 1x5 stale}
      - {series: 'turnwise_database_up{job="shrunk", instance="b"}', values: 1x20}
    alert_rule_test:
      - {alertname: TurnwiseDown, eval_time: 7m}
      - alertname: TurnwiseDown
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, job: gone}
            exp_annotations: {summary: No server of gone answers.}

  - name: an outage, not a blip
    interval: 1m
    input_series:
      - {series: 'turnwise_database_up{job="j", instance="a"}', values: 1 0 0 0 0}
      - {series: 'turnwise_database_up{job="j", instance="b"}', values: 1 1 1 1 0}
    alert_rule_test:
      - alertname: TurnwiseDatabaseDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, instance: a}
            exp_annotations: {summary: a cannot read the database. Its log has the cause.}

  - name: late work, not held work; once for two servers
    interval: 1m
    input_series:
      - {series: 'turnwise_oldest_late_seconds{job="j", instance="a", queue="slow"}', values: 0+60x20}
      - {series: 'turnwise_oldest_late_seconds{job="j", instance="b", queue="slow"}', values: 0+60x20}
      - {series: 'turnwise_task_starts_total{job="j", instance="a", queue="slow", type="t"}', values: 0+10x20}
      - {series: 'turnwise_oldest_late_seconds{job="j", instance="a", queue="deserted"}', values: 0+30x20}
      - {series: 'turnwise_task_starts_total{job="j", instance="a", queue="deserted", type="t"}', values: 7x20}
      - {series: 'turnwise_oldest_wait_seconds{job="j", instance="a", queue="paused"}', values: 0+60x20}
      - {series: 'turnwise_oldest_late_seconds{job="j", instance="a", queue="paused"}', values: 0x20}
    alert_rule_test:
      - alertname: TurnwiseWorkIsLate
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, queue: slow}
            exp_annotations: {summary: "A task on slow has waited over 10 minutes, and nothing holds it."}
      - alertname: TurnwiseNothingStarts
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, queue: deserted}
            exp_annotations: {summary: "Work is due on deserted, and no worker takes any."}

  - name: a stall that no operator asked for
    interval: 1m
    input_series:
      - {series: 'turnwise_stalled_keys{job="j", queue="q", cause="backlog"}', values: 3x10}
      - {series: 'turnwise_stalled_keys{job="j", queue="q", cause="limit"}', values: 1x10}
    alert_rule_test:
      - alertname: TurnwiseKeyStalled
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, queue: q, cause: backlog}
            exp_annotations: {summary: Keys on q get no start (backlog). `turnwise doctor` names them.}

  - name: a storm of failures, not a share or a trickle
    interval: 1m
    input_series:
      - {series: 'turnwise_task_failures_total{job="j", queue="q", type="storm"}', values: 0+600x20}
      - {series: 'turnwise_task_completions_total{job="j", queue="q", type="storm"}', values: 0+60x20}
      - {series: 'turnwise_task_failures_total{job="j", queue="q", type="busy"}', values: 0+600x20}
      - {series: 'turnwise_task_completions_total{job="j", queue="q", type="busy"}', values: 0+6000x20}
      - {series: 'turnwise_task_failures_total{job="j", queue="q", type="quiet"}', values: 0+1x20}
      - {series: 'turnwise_task_completions_total{job="j", queue="q", type="quiet"}', values: 0x20}
    alert_rule_test:
      - alertname: TurnwiseTasksFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, queue: q, type: storm}
            exp_annotations: {summary: Most executions of storm on q fail.}

  - name: parked tasks that nobody has seen to
    interval: 1m
    input_series:
      - {series: 'turnwise_tasks{job="j", queue="left", state="parked"}', values: 2x40}
      - {series: 'turnwise_tasks{job="j", queue="mended", state="parked"}', values: 2x20 0x20}
      - {series: 'turnwise_tasks{job="j", queue="mended", state="ready"}', values: 9x40}
    alert_rule_test:
      - alertname: TurnwiseTasksParked
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: info, job: j, queue: left}
            exp_annotations: {summary: Tasks on left are parked until someone redrives or cancels them.}

  - name: a quarantine, at once
    interval: 1m
    input_series:
      - {series: 'turnwise_policy_quarantined{job="j", slot="fairness", policy="own"}', values: 0 1}
      - {series: 'turnwise_policy_quarantined{job="j", slot="retry", policy="retry-window"}', values: 0 0}
    alert_rule_test:
      - alertname: TurnwisePolicyQuarantined
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, job: j, slot: fairness, policy: own}
            exp_annotations: {summary: "The fairness policy own is quarantined. Roll it back, or bind a mended one."}

  - name: the server's errors, not its callers'
    interval: 1m
    input_series:
      - {series: 'turnwise_http_requests_total{job="j", instance="a", status="200"}', values: 0+90x15}
      - {series: 'turnwise_http_requests_total{job="j", instance="a", status="503"}', values: 0+10x15}
      - {series: 'turnwise_http_requests_total{job="j", instance="b", status="409"}', values: 0+99x15}
      - {series: 'turnwise_http_requests_total{job="j", instance="b", status="503"}', values: 0+1x15}
    alert_rule_test:
      - alertname: TurnwiseServerErrors
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: warning, job: j, instance: a}
            exp_annotations: {summary: a fails more than 5% of its requests.}
