//! The ways to fail that the broken guests share. The config's `fault` picks one.

use std::cell::RefCell;
use std::hint::black_box;

use policy_config::Config;

thread_local! {
    static FAULT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Reads a field that holds any string.
pub fn text(config: &Config, name: &str) -> Result<Option<String>, String> {
    config.text(name, "a string", |text| Some(text.into()))
}

/// Remembers the config's `fault`, which must be a shared one or one of `own`.
pub fn choose(config: &Config, own: &[&str]) -> Result<(), String> {
    let shared = [
        "", "loop", "fill", "grow", "leak", "recurse", "trap", "wrong",
    ];
    let fault = text(config, "fault")?.unwrap_or_default();
    if fault == "loop-in-configure" {
        spin();
    }
    if !shared.iter().chain(own).any(|known| *known == fault) {
        return Err(format!("unknown fault `{fault}`"));
    }
    FAULT.set(fault);
    Ok(())
}

/// The chosen fault; empty when there is none.
pub fn chosen() -> String {
    FAULT.with_borrow(String::clone)
}

/// Commits the chosen fault if it is a shared one, else returns its name for a wrong answer.
pub fn commit() -> String {
    let fault = chosen();
    match fault.as_str() {
        "loop" => spin(),
        // Few instructions, each of which does much work.
        "fill" => {
            let mut block = vec![0_u8; 32 << 20];
            loop {
                black_box(&mut block).fill(1);
            }
        }
        "grow" => loop {
            leak();
        },
        "leak" => leak(),
        "recurse" => recurse(),
        "trap" => std::process::abort(),
        _ => {}
    }
    fault
}

fn spin() -> ! {
    loop {
        black_box(());
    }
}

fn leak() {
    black_box(Vec::<u8>::with_capacity(1 << 20)).leak();
}

/// Keeps nothing in linear memory, so it is the native stack that runs out.
#[inline(never)]
#[allow(unconditional_recursion)]
fn recurse() {
    recurse();
    black_box(());
}
