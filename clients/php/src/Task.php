<?php

declare(strict_types=1);

namespace Turnwise;

/** A stored task, as the server last described it. */
final class Task
{
    public readonly int $id;
    public readonly string $queue;
    public readonly string $type;
    public readonly mixed $payload;
    public readonly ?string $fairnessKey;
    public readonly ?string $flow;
    /** `ready`, `leased`, `retry_wait`, `parked`, `done` or `cancelled`. Later releases may add more. */
    public readonly string $state;
    /** How often it was claimed, not counting releases and snoozes. */
    public readonly int $attempts;
    public readonly ?string $executionId;
    public readonly ?string $lastError;
    /** @var array<string, mixed> */
    public readonly array $metadata;
    /** The W3C trace context in the metadata, if that is text which a header can hold. */
    public readonly ?string $traceparent;
    /** The latest progress, which may be from an earlier execution. */
    public readonly mixed $progress;
    public readonly mixed $result;

    /** @param array<string, mixed> $fields Every field, by its name in the HTTP API */
    public function __construct(public readonly array $fields)
    {
        $this->id = $fields['id'];
        $this->queue = $fields['queue'];
        $this->type = $fields['type'];
        $this->payload = $fields['payload'];
        $this->fairnessKey = $fields['fairness_key'] ?? null;
        $this->flow = $fields['flow'] ?? null;
        $this->state = $fields['state'];
        $this->attempts = $fields['attempts'];
        $this->executionId = $fields['execution_id'] ?? null;
        $this->lastError = $fields['last_error'] ?? null;
        $this->metadata = $fields['metadata'] ?? [];
        $this->progress = $fields['progress'] ?? null;
        $this->result = $fields['result'] ?? null;

        $trace = $this->metadata['traceparent'] ?? null;
        $this->traceparent = is_string($trace) && preg_match('/^[!-~]+$/D', $trace) ? $trace : null;
    }
}
