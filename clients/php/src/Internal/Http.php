<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use GuzzleHttp\Client as Guzzle;
use GuzzleHttp\Handler\CurlHandler;
use GuzzleHttp\HandlerStack;
use GuzzleHttp\Middleware;
use GuzzleHttp\Promise\PromiseInterface;
use GuzzleHttp\Psr7\Uri;
use InvalidArgumentException;
use JsonException;
use Psr\Http\Message\ResponseInterface;
use Throwable;
use Turnwise\Refused;
use Turnwise\Unavailable;

/**
 * Requests to one server. Each gives the decoded reply, or fails with Refused or Unavailable.
 *
 * @internal
 */
final class Http
{
    /** A little more than the server allows its database. */
    public const TIMEOUT = 35.0;

    private readonly Guzzle $guzzle;

    /**
     * @param string $name The URL, less any password
     * @param array<string, mixed> $options
     */
    private function __construct(
        public readonly string $name,
        private readonly string $url,
        private readonly array $options,
        callable $transport,
    ) {
        $stack = new HandlerStack($transport);
        $stack->push(Middleware::prepareBody());
        $this->guzzle = new Guzzle(['handler' => $stack] + $options);
    }

    /** @param array<string, mixed> $options */
    public static function to(string $url, ?string $token, array $options): self
    {
        $url = rtrim(trim($url), '/');
        if (!preg_match('~^https?://[^/]~i', $url)) {
            throw new InvalidArgumentException('url: must begin with http:// or https://, and name a host');
        }
        $options['headers']['Content-Type'] = 'application/json';
        $token = trim($token ?? '');
        if ($token !== '') {
            $options['headers']['Authorization'] = "Bearer $token";
        }
        $name = (string) (new Uri($url))->withUserInfo('');
        return new self($name, $url, $options + ['connect_timeout' => 5], new CurlHandler());
    }

    public static function queuePath(string $queue, string $route): string
    {
        return '/v1/queues/' . rawurlencode($queue) . "/$route";
    }

    /** The same server, with requests that go on while `$loop` turns. */
    public function on(Loop $loop): self
    {
        return new self($this->name, $this->url, $this->options, $loop->send(...));
    }

    /**
     * Waits for the reply. The connection is a new one, because curl silently repeats a request when
     * a connection that it has used before breaks.
     *
     * @return array<string, mixed>
     */
    public function once(string $method, string $path, ?string $body = null, float $wait = 0): array
    {
        return $this->request($method, $path, [
            'body' => $body,
            'timeout' => $wait + (($this->options['timeout'] ?? null) ?: self::TIMEOUT),
            'curl' => [CURLOPT_FRESH_CONNECT => true, CURLOPT_FORBID_REUSE => true] + ($this->options['curl'] ?? []),
        ])->wait();
    }

    /** For a request that is safe to repeat. */
    public function post(string $path, string $body, float $timeout): PromiseInterface
    {
        return $this->request('POST', $path, ['body' => $body, 'timeout' => $timeout]);
    }

    /** @param array<string, mixed> $options */
    private function request(string $method, string $path, array $options): PromiseInterface
    {
        return $this->guzzle->requestAsync($method, $this->url . $path, $options)->then(
            $this->read(...),
            fn (Throwable $error): never
                => throw new Unavailable("$this->name gave no answer: {$error->getMessage()}", 0, $error),
        );
    }

    /** @return array<string, mixed> */
    private function read(ResponseInterface $response): array
    {
        $status = $response->getStatusCode();
        try {
            $reply = (array) Json::decode((string) $response->getBody());
        } catch (JsonException $error) {
            $reply = null;
        }
        if ($status === 200) {
            return $reply ?? throw new Unavailable("$this->name answered with something other than JSON", 0, $error);
        }
        $isOurs = isset($reply['code'], $reply['detail']);
        $cause = $isOurs ? "{$reply['code']}: {$reply['detail']}" : $response->getReasonPhrase();
        $message = "$this->name answered $status $cause";
        // Some proxies answer 404 while they have no server to pass a request to.
        if ($status === 404 && !$isOurs) {
            $hint = 'the URL is wrong, or the server behind a proxy is down';
            throw new Unavailable("$message, which is not from Turnwise: $hint", $status);
        }
        throw $status >= 500 || $status === 408 || $status === 429
            ? new Unavailable($message, $status)
            : new Refused($message, $status, $reply ?? []);
    }
}
