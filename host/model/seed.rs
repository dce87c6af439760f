/// A seed for a policy: the same for the same two numbers, and unrelated for any others.
/// The constants are those of SplitMix64.
pub(crate) fn seed(first: i64, second: i64) -> u64 {
    let mix = |value: u64| {
        let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        value ^ value >> 31
    };
    mix(mix(first as u64) ^ second as u64)
}
