<?php

declare(strict_types=1);

namespace Turnwise;

use DateTimeInterface;
use JsonSerializable;
use Turnwise\Internal\Json;

/** A task to enqueue. Pass all but the type and the payload by name. Durations are in seconds. */
final class NewTask implements JsonSerializable
{
    /**
     * @param list<string>|null $requires
     * @param array<string, mixed>|null $metadata
     * @param 'keep'|'replace'|null $onDuplicate
     */
    public function __construct(
        public readonly string $type,
        public readonly mixed $payload = null,
        public readonly string $queue = 'default',
        public readonly string|int|null $fairnessKey = null,
        public readonly ?int $fairnessWeight = null,
        public readonly ?int $priority = null,
        public readonly string|int|null $flow = null,
        public readonly ?bool $ordered = null,
        public readonly ?array $requires = null,
        public readonly ?float $delay = null,
        public readonly ?DateTimeInterface $availableAt = null,
        public readonly ?float $expiresIn = null,
        public readonly ?DateTimeInterface $deadline = null,
        public readonly ?int $maxAttempts = null,
        public readonly ?float $timeout = null,
        public readonly ?string $uniqueKey = null,
        public readonly ?float $uniqueFor = null,
        public readonly ?string $onDuplicate = null,
        public readonly ?int $parent = null,
        public readonly ?int $batch = null,
        public readonly ?array $metadata = null,
    ) {
    }

    /** @return array<string, mixed> */
    public function jsonSerialize(): array
    {
        return Json::withoutNulls([
            'type' => $this->type,
            'payload' => $this->payload,
            'queue' => $this->queue,
            'fairness_key' => $this->fairnessKey,
            'fairness_weight' => $this->fairnessWeight,
            'priority' => $this->priority,
            'flow' => $this->flow,
            'ordered' => $this->ordered,
            'requires' => $this->requires,
            'delay' => Json::duration($this->delay),
            'available_at' => Json::time($this->availableAt),
            'expires_in' => Json::duration($this->expiresIn),
            'deadline' => Json::time($this->deadline),
            'max_attempts' => $this->maxAttempts,
            'timeout' => Json::duration($this->timeout),
            'unique_key' => $this->uniqueKey,
            'unique_for' => Json::duration($this->uniqueFor),
            'on_duplicate' => $this->onDuplicate,
            'parent' => $this->parent,
            'batch' => $this->batch,
            // An empty array would be written as a list.
            'metadata' => $this->metadata ?: null,
        ]);
    }
}
