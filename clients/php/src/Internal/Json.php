<?php

declare(strict_types=1);

namespace Turnwise\Internal;

use DateTimeInterface;
use InvalidArgumentException;
use JsonException;

/**
 * Values as the server reads and writes them.
 *
 * @internal
 */
final class Json
{
    private const WRITING = JSON_THROW_ON_ERROR | JSON_PRESERVE_ZERO_FRACTION | JSON_UNESCAPED_SLASHES
        | JSON_UNESCAPED_UNICODE;

    /** Skips whole pairs and other escapes, so that an escaped backslash never starts a match. */
    private const HALF_A_PAIR = '/\\\\(?:ud[89ab]..\\\\ud[c-f]..|[^u])(*SKIP)(*FAIL)|\\\\ud[89a-f]../i';

    public static function encode(mixed $value, string $what, int $flags = 0): string
    {
        try {
            return json_encode($value, self::WRITING | $flags);
        } catch (JsonException $error) {
            throw new InvalidArgumentException("$what cannot be written as JSON: {$error->getMessage()}", 0, $error);
        }
    }

    /** @throws JsonException */
    public static function decode(string $json): mixed
    {
        // PHP refuses half a surrogate pair, and one such payload must not fail a whole claim.
        $json = preg_replace(self::HALF_A_PAIR, '\ufffd', $json) ?? $json;
        return json_decode($json, true, flags: JSON_THROW_ON_ERROR | JSON_BIGINT_AS_STRING);
    }

    /** Adds a field whose value is JSON already to an object that has others. */
    public static function with(string $object, string $field, ?string $json): string
    {
        return $json === null ? $object : substr($object, 0, -1) . ",\"$field\":$json}";
    }

    /**
     * @param array<string, mixed> $fields
     * @return array<string, mixed>
     */
    public static function withoutNulls(array $fields): array
    {
        return array_filter($fields, static fn (mixed $value): bool => $value !== null);
    }

    /** A time that has passed already is no time at all. */
    public static function duration(?float $seconds): ?string
    {
        return $seconds === null ? null : sprintf('%.0Fms', max(0, $seconds) * 1000);
    }

    public static function time(?DateTimeInterface $time): ?string
    {
        return $time?->format('Y-m-d\TH:i:s.uP');
    }
}
