use std::io::{self, Cursor, Read};

use serde_json::{Value, json};

use super::*;

const LAYOUT: Layout = Layout {
    columns: &[
        ("type", Kind::Text),
        ("fairness_key", Kind::Text),
        ("priority", Kind::Whole),
        ("seconds", Kind::Number),
        ("requires", Kind::List),
        ("payload", Kind::Json),
    ],
    max_record_bytes: 4096,
    advice: None,
};

/// Each record's line and JSON text, or the error's message.
fn read_from(source: impl Read + Send + 'static) -> Result<Vec<(u64, String)>, String> {
    let read = || -> Result<_> {
        Records::new(source, LAYOUT)?
            .map(|record| record.and_then(|record| Ok((record.line, record.to_json()?))))
            .collect()
    };
    read().map_err(|error| error.to_string())
}

fn read(file: impl AsRef<[u8]>) -> Result<Vec<(u64, String)>, String> {
    read_from(Cursor::new(file.as_ref().to_vec()))
}

fn only_record(file: &str) -> String {
    let [(_, record)] = read(file).unwrap().try_into().unwrap();
    record
}

/// Gives its bytes a few at a time, as a pipe may.
struct Trickle(Cursor<Vec<u8>>, fastrand::Rng);

impl Read for Trickle {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.by_ref().take(self.1.u64(1..8)).read(buffer)
    }
}

fn pick<T: Copy>(rng: &mut fastrand::Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())]
}

fn any_task(rng: &mut fastrand::Rng) -> Value {
    let mut word = || -> String {
        let inner = [
            "é ", "€", ",", ";", "\t", "\"", "\n", "\\", " ", "{", "]", "type",
        ];
        let inner: String = (0..rng.usize(..5)).map(|_| pick(rng, &inner)).collect();
        format!("a{inner}z")
    };
    json!({"type": word(), "payload": {"note": word()}, "priority": rng.u8(..10)})
}

/// The tasks in some format, and the line that each starts on.
fn write_somehow(tasks: &[Value], rng: &mut fastrand::Rng) -> (String, Vec<u64>) {
    let mut file = "\n".repeat(rng.usize(..3));
    let (opening, rows, separator, closing): (String, Vec<String>, _, _) = match rng.u8(..4) {
        0 => (
            String::new(),
            tasks.iter().map(Value::to_string).collect(),
            "\n",
            "",
        ),
        1 => (
            "[".into(),
            tasks.iter().map(|task| format!("{task:#}")).collect(),
            ",",
            "]",
        ),
        _ => {
            let (delimiter, spare) = (pick(rng, &[",", ";", "\t"]), rng.usize(..3));
            let row = |cells: [String; 3]| cells.join(delimiter) + &delimiter.repeat(spare);
            let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
            let title =
                pick(rng, &["", "Tasks, by type; \"May\n\n", "sep=?\n"]).replace('?', delimiter);
            let header = row([" Type", "PAYLOAD ", "\"priority\""].map(String::from));
            let rows = tasks.iter().map(|task| {
                let (kind, payload) = (task["type"].as_str().unwrap(), task["payload"].to_string());
                row([quoted(kind), quoted(&payload), task["priority"].to_string()])
            });
            (format!("{title}{header}\n"), rows.collect(), "\n", "")
        }
    };
    file += &opening;
    let mut lines = Vec::new();
    for (index, row) in rows.iter().enumerate() {
        file += if index > 0 { separator } else { "" };
        file += pick(rng, &["", "", "\n", " \n"]);
        lines.push(file.matches('\n').count() as u64 + 1);
        file += row;
    }
    (file + closing + pick(rng, &["", "\n", "\n\n"]), lines)
}

fn save_somehow(file: &str, rng: &mut fastrand::Rng) -> Vec<u8> {
    let file = file.replace('\n', pick(rng, &["\n", "\r\n", "\r"]));
    let marked = format!("{}{file}", pick(rng, &["", "\u{feff}"]));
    match rng.u8(..4) {
        0 => marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        1 => marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        2 => encoding_rs::WINDOWS_1252.encode(&file).0.into_owned(),
        _ => marked.into_bytes(),
    }
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    for seed in 0..500 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let tasks: Vec<Value> = (0..rng.usize(..12)).map(|_| any_task(&mut rng)).collect();
        let (file, lines) = write_somehow(&tasks, &mut rng);
        let source = Trickle(Cursor::new(save_somehow(&file, &mut rng)), rng);
        let records = read_from(source).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let parse = |(line, json): &(u64, String)| (*line, serde_json::from_str(json).unwrap());
        let records: Vec<(u64, Value)> = records.iter().map(parse).collect();
        assert_eq!(
            records,
            lines.into_iter().zip(tasks).collect::<Vec<_>>(),
            "seed {seed}"
        );
    }
}

#[test]
fn the_first_accent_may_come_at_any_line() {
    let file = format!("type\n{}señal\n", "plain\n".repeat(20_000));
    let saved = encoding_rs::WINDOWS_1252.encode(&file).0;
    let last = read(saved).unwrap().pop().unwrap();
    assert_eq!(last, (20_002, r#"{"type":"señal"}"#.to_owned()));
}

#[test]
fn windows_1252_is_never_taken_for_another_code_page() {
    for key in ["£5", "naïve"] {
        let file = format!("type,fairness_key\nemail,{key}\n");
        let records = read(encoding_rs::WINDOWS_1252.encode(&file).0).unwrap();
        assert!(records[0].1.contains(key), "{records:?}");
    }
}

#[test]
fn a_broken_character_is_refused_and_never_replaced() {
    let units = "{}\n{\"type\": \"".encode_utf16().chain([0xd800]);
    let file: Vec<u8> = units
        .chain("\"}".encode_utf16())
        .flat_map(u16::to_le_bytes)
        .collect();
    let message = read(file).unwrap_err();
    assert!(
        message.starts_with("line 2: the text is not valid UTF-16LE"),
        "{message}"
    );
}

#[test]
fn a_damaged_file_gives_records_or_names_a_line() {
    for seed in 0..1000 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let tasks: Vec<Value> = (0..3).map(|_| any_task(&mut rng)).collect();
        let (file, _) = write_somehow(&tasks, &mut rng);
        let mut bytes = save_somehow(&file, &mut rng);
        for _ in 0..rng.usize(1..4) {
            let index = rng.usize(..bytes.len());
            bytes[index] = rng.u8(..);
        }
        bytes.truncate(rng.usize(1..2 * bytes.len()));
        if let Err(message) = read(bytes) {
            assert!(message.starts_with("line "), "seed {seed}: {message}");
        }
    }
}

#[test]
fn payloads_keep_every_digit_and_escape() {
    let payload = r#"{"z": 1.10, "a": 123456789012345678901234567890e400, "s": "\u00e9\/\u0000"}"#;
    let expected = format!(r#"{{"payload":{payload}}}"#);
    assert_eq!(only_record(&expected), expected);
    assert_eq!(
        only_record(&format!("payload\n\"{}\"", payload.replace('"', "\"\""))),
        expected
    );
}

#[test]
fn cells_take_their_columns_kind() {
    assert_eq!(
        only_record("Type;Fairness Key;priority;requires;payload\n007;;3,0;gpu, eu;hello"),
        r#"{"payload":"hello","priority":3,"requires":["gpu","eu"],"type":"007"}"#
    );
}

#[test]
fn numbers_read_as_spreadsheets_write_them_unless_they_are_ambiguous() {
    for (cell, json) in [
        ("1.500", "1.5"),
        ("0,125", "0.125"),
        ("1\u{a0}000,5", "1000.5"),
        ("1 2", r#""1 2""#),
    ] {
        assert_eq!(
            only_record(&format!("type;seconds\n;{cell}")),
            format!(r#"{{"seconds":{json}}}"#)
        );
    }
    let message = read("priority\n1.000").unwrap_err();
    assert!(
        message.ends_with("1.000 is ambiguous; write 1000 or 1"),
        "{message}"
    );
}

#[test]
fn an_endless_record_is_refused() {
    let starts = [
        ("", b'x'),
        ("{\"a\": \"", b'x'),
        ("{\"a\": ", b'['),
        ("type\n\"", b'\n'),
    ];
    for (start, filler) in starts {
        let message = read_from(start.as_bytes().chain(io::repeat(filler))).unwrap_err();
        assert!(
            message.contains("limit of 4096 bytes"),
            "{start}: {message}"
        );
    }
}

#[test]
fn errors_name_the_line_and_the_cause() {
    let cases: [(&[u8], &str); 12] = [
        (
            b"{}\n\n{\"a\": 1\n{}",
            "line 3: invalid JSON: expected `,` or `}` on line 4",
        ),
        (
            b"{\"a\": 1, \"a\": 2}",
            "line 1: invalid JSON: the field `a` appears twice",
        ),
        (b"[{},\n{}", "line 1: this array has no closing `]`"),
        (b"[{},\n7]", "line 2: expected a JSON object"),
        (
            b"{\"a\": \"\xc3\xa9\"}\n{\"a\": \"\xe9\"}",
            "line 2: the text is not valid UTF-8",
        ),
        (b"email,acme\n", "line 1: expected JSON, or a CSV header"),
        (b"type,Type\n", "line 1: the column `type` appears twice"),
        (
            b"type\na\n\"b\nc\n",
            "line 3: a quote in this row is never closed",
        ),
        (
            b"type,priority\na,b,1\n",
            "line 2: column 3 holds `1` but has no heading",
        ),
        (
            b"type,priority\na,1\nTotal\n",
            "line 3: the row ends before the column `priority`",
        ),
        (
            b"type;priority\na;1,000\n",
            "line 2: `priority`: 1,000 is ambiguous",
        ),
        (b"PK\x03\x04....", "this is a workbook"),
    ];
    for (file, expected) in cases {
        let message = read(file).unwrap_err();
        assert!(message.starts_with(expected), "{message}");
    }
}
