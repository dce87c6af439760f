<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use GuzzleHttp\Handler\CurlMultiHandler;
use GuzzleHttp\Promise\PromiseInterface;
use GuzzleHttp\Promise\Utils;
use Psr\Http\Message\RequestInterface;

/**
 * Waits for replies from servers and for messages from other processes.
 *
 * PHP cannot wait on curl's sockets and its own together. So this waits on its own, and looks at
 * curl's in between: often while things happen, and less often the longer nothing has.
 *
 * @internal
 */
final class Loop
{
    private const SHORTEST_PAUSE = 0.0002;
    private const LONGEST_PAUSE = 0.02;

    private readonly CurlMultiHandler $curl;
    private float $activeAt = 0;

    public function __construct()
    {
        $this->curl = new CurlMultiHandler(['select_timeout' => 0]);
        // Before 7.5, Guzzle's first tick does something that PHP 8.2 deprecates.
        @$this->curl->tick();
    }

    /** @param array<string, mixed> $options */
    public function send(RequestInterface $request, array $options): PromiseInterface
    {
        $this->activeAt = Clock::now();
        return ($this->curl)($request, $options);
    }

    /** @param list<Channel> $channels */
    public function turn(array $channels): void
    {
        $this->curl->tick();
        $answered = !Utils::queue()->isEmpty();
        Utils::queue()->run();

        $pause = min(self::LONGEST_PAUSE, self::SHORTEST_PAUSE + (Clock::now() - $this->activeAt) / 8);
        if (Channel::fill($channels, $answered ? 0 : $pause) || $answered) {
            $this->activeAt = Clock::now();
        }
    }
}
