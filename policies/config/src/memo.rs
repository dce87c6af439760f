//! A governor's memo as a row of numbers. An `f64` holds any time in milliseconds exactly.

/// The numbers in `memo`. Those that it lacks, as a new one does, are zero.
pub fn read<const N: usize>(memo: &[u8]) -> [f64; N] {
    let stored = memo.as_chunks().0;
    std::array::from_fn(|place| {
        stored
            .get(place)
            .map_or(0.0, |bytes| f64::from_le_bytes(*bytes))
    })
}

/// The memo that holds `numbers`. Zeros at the end take no room.
pub fn write<const N: usize>(numbers: [f64; N]) -> Vec<u8> {
    let used = numbers.iter().rposition(|number| *number != 0.0);
    let numbers = &numbers[..used.map_or(0, |last| last + 1)];
    numbers
        .iter()
        .flat_map(|number| number.to_le_bytes())
        .collect()
}
