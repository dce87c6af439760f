<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use RuntimeException;

/**
 * One end of a socket between a process and its fork. A message is a list: its kind, then its values.
 *
 * @internal
 */
final class Channel
{
    private const LENGTH_BYTES = 4;

    private string $received = '';
    private bool $open = true;

    /** @param resource $socket */
    private function __construct(private readonly mixed $socket)
    {
    }

    /** @return array{self, self} */
    public static function pair(): array
    {
        $sockets = stream_socket_pair(STREAM_PF_UNIX, STREAM_SOCK_STREAM, 0)
            ?: throw new RuntimeException('cannot open a socket pair: ' . (error_get_last()['message'] ?? ''));
        return [new self($sockets[0]), new self($sockets[1])];
    }

    /**
     * Reads what has arrived on any of the channels, waiting up to `$seconds` for the first bytes.
     *
     * @param list<self> $channels
     * @return bool Whether there were any
     */
    public static function fill(array $channels, float $seconds): bool
    {
        $open = array_filter($channels, static fn (self $channel): bool => $channel->open);
        $sockets = array_map(static fn (self $channel): mixed => $channel->socket, $open);
        $microseconds = (int) ($seconds * 1e6);
        if ($sockets === []) {
            usleep($microseconds);
            return false;
        }
        // A signal ends the wait with a warning.
        $none = null;
        if (!@stream_select($sockets, $none, $none, 0, $microseconds)) {
            return false;
        }
        foreach ($sockets as $index => $socket) {
            $bytes = (string) @stream_socket_recvfrom($socket, 1 << 16);
            $open[$index]->received .= $bytes;
            $open[$index]->open = $bytes !== '';
        }
        return true;
    }

    /** A process that has gone gets nothing, and `isOpen` soon says so. */
    public function send(string $kind, mixed ...$values): void
    {
        // One write, which no signal's handler can cut in two.
        $message = serialize([$kind, ...$values]);
        @fwrite($this->socket, pack('N', strlen($message)) . $message);
    }

    /** @return list<mixed>|null The next message, if `fill` has read all of it */
    public function take(): ?array
    {
        if (strlen($this->received) < self::LENGTH_BYTES) {
            return null;
        }
        $end = self::LENGTH_BYTES + unpack('N', $this->received)[1];
        if (strlen($this->received) < $end) {
            return null;
        }
        $message = substr($this->received, self::LENGTH_BYTES, $end - self::LENGTH_BYTES);
        $this->received = substr($this->received, $end);
        return unserialize($message);
    }

    /** @return list<mixed>|null The next message, or null once the other end has closed or the time is up */
    public function receive(float $seconds = INF): ?array
    {
        $deadline = Clock::now() + $seconds;
        while (($message = $this->take()) === null && $this->open) {
            $left = max(0, $deadline - Clock::now());
            if (!self::fill([$this], min($left, 60)) && $left <= 0) {
                break;
            }
        }
        return $message;
    }

    public function isOpen(): bool
    {
        return $this->open;
    }

    public function close(): void
    {
        $this->open = false;
        fclose($this->socket);
    }
}
