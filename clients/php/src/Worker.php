<?php

declare(strict_types=1);

namespace Turnwise;

use Closure;
use InvalidArgumentException;
use LogicException;
use Turnwise\Internal\Claimer;
use Turnwise\Internal\Json;
use Turnwise\Internal\Ledger;
use Turnwise\Internal\Loop;
use Turnwise\Internal\Pool;
use Turnwise\Internal\Runner;
use Turnwise\Internal\Supervisor;

/**
 * Claims tasks and runs their handlers.
 *
 * Each slot is a process forked from this one, which alone talks to the servers. So heartbeats go on
 * while a handler blocks, and a handler that crashes fails only its own task.
 */
final class Worker
{
    /** A slot takes up to two descriptors, and select() sees only the first 1,024. */
    private const MAX_SLOTS = 256;

    /** A shutdown waits for the claim in flight, so as to release what it brings. Hence the short poll. */
    private const LONG_POLL = 2.0;

    /** @var list<Client> */
    private readonly array $nodes;
    /** @var array<string, callable(mixed, Context): mixed> */
    private array $handlers = [];

    /**
     * @param Client|list<Client> $nodes A server, or several with a database each
     * @param int $slots The most handlers at once, over all nodes
     * @param float $lease How many seconds a task stays with this worker after its last heartbeat
     * @param float $grace How many seconds handlers may go on after SIGTERM or Ctrl-C
     * @param list<string> $capabilities What this worker has, for tasks that require something
     * @param (Closure(string): mixed)|null $log Hears of failures and outages. Default: `error_log`
     * @param (Closure(Task, string): mixed)|null $onOutcome Hears each task's new state, or `lost`
     */
    public function __construct(
        Client|array $nodes,
        private readonly string $queue = 'default',
        private readonly int $slots = 1,
        private readonly float $lease = 30,
        private readonly float $grace = 20,
        private readonly array $capabilities = [],
        private readonly ?Closure $log = null,
        private readonly ?Closure $onOutcome = null,
    ) {
        $this->nodes = is_array($nodes) ? array_values($nodes) : [$nodes];
        if ($this->nodes === []) {
            throw new InvalidArgumentException('nodes: must hold at least one client');
        }
        if ($slots < 1 || $slots > self::MAX_SLOTS) {
            throw new InvalidArgumentException('slots: must be from 1 to ' . self::MAX_SLOTS . ", got $slots");
        }
    }

    /** @param callable(mixed, Context): mixed $handler Gets the payload, and returns the task's result */
    public function handle(string $type, callable $handler): self
    {
        if (isset($this->handlers[$type])) {
            throw new LogicException("the type $type already has a handler");
        }
        $this->handlers[$type] = $handler;
        return $this;
    }

    /**
     * Works until SIGTERM or Ctrl-C, through any outage. Then it:
     *
     * 1. stops claiming, and releases unstarted tasks;
     * 2. lets handlers end, for up to `$grace` seconds;
     * 3. cancels the rest and releases their tasks, with no attempt spent;
     * 4. records the last outcomes, trying for up to 10 seconds.
     *
     * @throws Refused If a server refuses a claim, say for its token. The worker shuts down first
     * @throws Unavailable If step 4 runs out of time. The log names each task
     */
    public function run(): void
    {
        if ($this->handlers === []) {
            throw new LogicException('the worker has no handler: call handle() before run()');
        }
        $log = $this->log ?? static fn (string $line): bool => error_log("turnwise: $line");
        $loop = new Loop();
        $claim = [
            'types' => array_map(strval(...), array_keys($this->handlers)),
            'capabilities' => $this->capabilities,
            'lease' => Json::duration($this->lease),
        ];
        // A long poll on an idle node would keep slots from a busy one.
        $wait = count($this->nodes) === 1 ? self::LONG_POLL : 0.0;
        $claimers = [];
        foreach ($this->nodes as $node) {
            $ledger = new Ledger($node->http->on($loop), $this->lease, $log, $this->onOutcome);
            $claimers[] = new Claimer($ledger, $this->queue, $claim, $wait, $log);
        }
        $pool = new Pool($this->slots, new Runner($this->handlers));
        (new Supervisor($loop, $claimers, $pool, $this->grace))->run();
    }
}
