<?php

declare(strict_types=1);

namespace Turnwise\Internal;

/**
 * A worker's slots. It replaces those whose process has ended.
 *
 * @internal
 */
final class Pool
{
    /** @var list<Slot> */
    private array $slots = [];
    private readonly Process $guard;

    public function __construct(int $size, private readonly Runner $runner)
    {
        $this->guard = Process::fork(self::guard(...));
        for ($index = 0; $index < $size; $index++) {
            $this->fill($index);
        }
    }

    /** @return list<Channel> */
    public function channels(): array
    {
        return array_map(static fn (Slot $slot): Channel => $slot->process->channel, $this->slots);
    }

    /** @return list<Slot> */
    public function free(): array
    {
        return array_values(array_filter($this->slots, static fn (Slot $slot): bool => $slot->isFree()));
    }

    public function isIdle(): bool
    {
        return count($this->free()) === count($this->slots);
    }

    public function tend(): void
    {
        foreach ($this->slots as $index => $slot) {
            if (!$slot->tend()) {
                $slot->process->destroy();
                $this->fill($index);
            }
        }
    }

    public function cancelAll(string $reason): void
    {
        foreach ($this->slots as $slot) {
            $slot->cancel($reason);
        }
    }

    public function destroy(): void
    {
        foreach ([$this->guard, ...array_column($this->slots, 'process')] as $process) {
            $process->destroy();
        }
    }

    private function fill(int $index): void
    {
        $this->slots[$index] = new Slot($this->runner);
        $this->guard->channel->send('slot', $index, $this->slots[$index]->process->pid);
    }

    /** If the worker is killed, its handlers must not go on beside those that get their tasks next. */
    private static function guard(Channel $worker): void
    {
        $groups = [];
        while ($message = $worker->receive()) {
            [, $index, $pid] = $message;
            $groups[$index] = $pid;
        }
        foreach ($groups as $group) {
            posix_kill(-$group, SIGKILL);
        }
    }
}
