<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use Closure;
use Throwable;
use Turnwise\Refused;
use Turnwise\Task;

/**
 * Claims from one node, with one request at a time. A claim that gets no answer is repeated with the
 * same request id, which brings back whatever it had leased.
 *
 * @internal
 */
final class Claimer
{
    private const TIMEOUT = 10.0;

    /** How long slots are kept for a claim. After that, a silent node holds up no other. */
    private const PATIENCE = 1.0;

    /** How long a node that had nothing is left alone, where claims do not wait. */
    private const SHORTEST_REST = 0.2;
    private const LONGEST_REST = 3.0;

    public ?Refused $refusal = null;

    /** @var list<Lease> */
    private array $claimed = [];
    private ?string $requestId = null;
    private float $askedAt = 0;
    /** The size of the claim in flight. */
    private int $asked = 0;
    private float $restUntil = 0;
    private readonly Backoff $backoff;

    /**
     * @param array<string, mixed> $fields What every claim says
     * @param Closure(string): mixed $log
     */
    public function __construct(
        public readonly Ledger $ledger,
        private readonly string $queue,
        private readonly array $fields,
        private readonly float $wait,
        Closure $log,
    ) {
        $this->backoff = new Backoff("claim from {$ledger->http->name}", $log);
    }

    public function isReady(): bool
    {
        return !$this->isUnanswered() && Clock::now() >= $this->restUntil && !$this->ledger->isBehind();
    }

    /** Whether the node may hold leases for this worker that it has not heard of. */
    public function isUnanswered(): bool
    {
        return $this->requestId !== null;
    }

    /** The slots to keep free for the claim in flight. */
    public function promised(): int
    {
        return Clock::now() < $this->askedAt + self::PATIENCE ? $this->asked : 0;
    }

    public function claim(int $max): void
    {
        $this->requestId = bin2hex(random_bytes(16));
        $this->askedAt = Clock::now();
        $this->send($max, $this->wait);
    }

    /** A repeat gets all the leases of the first try, whatever its `max`. */
    public function repeatIfDue(): void
    {
        if ($this->isUnanswered() && $this->asked === 0 && $this->backoff->isOver()) {
            $this->send(1, 0);
        }
    }

    /** @return list<Lease> Those claimed since the last call, in the order in which to start them */
    public function take(): array
    {
        [$claimed, $this->claimed] = [$this->claimed, []];
        return $claimed;
    }

    private function send(int $max, float $wait): void
    {
        $this->asked = $max;
        $claim = ['max' => $max, 'wait' => Json::duration($wait), 'request_id' => $this->requestId] + $this->fields;
        $this->ledger->http
            ->post(Http::queuePath($this->queue, 'claims'), Json::encode($claim, 'a claim'), $wait + self::TIMEOUT)
            ->then($this->answered(...))
            ->otherwise($this->notAnswered(...));
    }

    /** @param array{tasks: list<array<string, mixed>>} $reply */
    private function answered(array $reply): void
    {
        foreach ($reply['tasks'] as $fields) {
            $this->claimed[] = $this->ledger->hold(new Task($fields), $this->askedAt);
        }
        if ($reply['tasks'] === []) {
            // Asking keeps slots from busy nodes, so a node that is slow to answer is asked less often.
            $rest = 10 * (Clock::now() - $this->askedAt - $this->wait);
            $this->restUntil = $this->askedAt + min(self::LONGEST_REST, max(self::SHORTEST_REST, $rest));
        }
        [$this->asked, $this->requestId] = [0, null];
        $this->backoff->succeeded();
    }

    private function notAnswered(Throwable $error): void
    {
        $this->asked = 0;
        if ($error instanceof Refused) {
            [$this->refusal, $this->requestId] = [$error, null];
        } else {
            $this->backoff->failed($error);
        }
    }
}
