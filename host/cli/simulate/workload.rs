//! Reads a workload file.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use turnwise::simulate::Arrival;
use turnwise::{parse_duration, parse_time};

use crate::cli::exit::bad_input;
use crate::cli::input::{self, Alias, Kind, Layout, Records};
use crate::cli::output::printable;
use crate::cli::values::{Maybe, excerpt};

const LAYOUT: Layout = Layout {
    columns: &[
        ("at_s", Kind::Number),
        ("run_s", Kind::Number),
        ("fairness_key", Kind::Text),
        ("type", Kind::Text),
        ("priority", Kind::Whole),
        ("weight", Kind::Whole),
        ("fairness_weight", Kind::Whole),
        ("deadline", Kind::Number),
        ("deadline_s", Kind::Number),
        ("failures", Kind::Whole),
        ("cost", Kind::Number),
        ("flow", Kind::Text),
        ("ordered", Kind::Flag),
    ],
    max_record_bytes: 64 << 10,
    advice: Some("for columns of other names, pass --column at_s=NAME and so on"),
};

/// 100 years.
const MOST_SECONDS: f64 = 36_525.0 * 86_400.0;

/// Numbers are checked here, not by serde, whose errors would speak of Rust's types.
#[derive(Deserialize)]
struct Row {
    at_s: Value,
    run_s: Value,
    #[serde(default, deserialize_with = "input::fairness_key")]
    fairness_key: Option<String>,
    #[serde(rename = "type")]
    task_type: Option<String>,
    priority: Option<Value>,
    #[serde(alias = "weight")]
    fairness_weight: Option<Value>,
    #[serde(alias = "deadline")]
    deadline_s: Option<Value>,
    failures: Option<Value>,
    cost: Option<Value>,
    #[serde(default, deserialize_with = "input::fairness_key")]
    flow: Option<String>,
    ordered: Option<Value>,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

/// The years 2000 to 2049, as a spreadsheet counts days when it saves a date as a number.
const SPREADSHEET_DAYS: Range<f64> = 36_526.0..54_789.0;

const REQUIRED: [&str; 2] = ["at_s", "run_s"];

/// Reads the value of `--column`.
pub fn alias(text: &str) -> Result<Alias, String> {
    Alias::parse(text, LAYOUT)
}

pub fn open(path: &Path, aliases: &[Alias]) -> Result<Vec<Arrival>> {
    let mut named = BTreeSet::new();
    if let Some(alias) = aliases.iter().find(|alias| !named.insert(alias.field)) {
        return Err(bad_input(format!("--column names {} twice", alias.field)));
    }
    let aliased = aliases.iter().map(Alias::column);
    let columns: Vec<_> = aliased.chain(LAYOUT.columns.iter().copied()).collect();
    let layout = Layout {
        columns: &columns,
        ..LAYOUT
    };
    read(Records::open(Some(path), layout)?, aliases)
}

fn read(records: Records, aliases: &[Alias]) -> Result<Vec<Arrival>> {
    let mut may_be_days = aliases.iter().any(|alias| alias.field == "at_s");
    let mut never_found: Vec<_> = aliases.iter().collect();
    let (mut arrivals, mut ignored) = (Vec::new(), BTreeMap::new());
    for record in records {
        let mut record = record?;
        record.resolve(aliases);
        never_found.retain(|alias| !record.has(alias.field));
        if let Some(field) = REQUIRED.into_iter().find(|field| !record.has(field)) {
            let alias = aliases.iter().find(|alias| alias.field == field);
            let hint = || {
                format!(
                    "missing field `{field}`; to use another column, pass --column {field}=NAME"
                )
            };
            return Err(record.error(alias.map_or_else(hint, Alias::missing)));
        }
        let mut row: Row = record.parse()?;
        may_be_days &= row
            .at_s
            .as_f64()
            .is_some_and(|at| SPREADSHEET_DAYS.contains(&at));
        ignored.extend(mem::take(&mut row.others));
        arrivals.push(row.arrival().map_err(|problem| record.error(problem))?);
    }
    // A log has columns of its own, but one of these may be a misspelling.
    if !ignored.is_empty() {
        let names = excerpt(&Vec::from_iter(ignored.into_keys()).join(", "));
        tracing::warn!("ignoring unknown columns: {}", printable(&names));
    }
    if arrivals.is_empty() {
        return Err(bad_input(
            "the workload has no tasks; each row needs at_s and run_s",
        ));
    }
    if may_be_days {
        tracing::warn!(
            "at_s is read as seconds, but its numbers look like a spreadsheet's dates; \
             if they are, save them in the form 2030-01-31 09:00:00"
        );
    }
    match never_found.first() {
        Some(alias) => Err(bad_input(alias.missing())),
        None => Ok(arrivals),
    }
}

impl Row {
    fn arrival(self) -> Result<Arrival, String> {
        let deadline = self.deadline_s.map(|value| moment("deadline_s", &value));
        let (at, run) = (moment("at_s", &self.at_s)?, span("run_s", &self.run_s)?);
        let weight = whole("fairness_weight", self.fairness_weight)?;
        let arrival = Arrival::new(at, run)
            .maybe(self.fairness_key, Arrival::fairness_key)
            .maybe(self.task_type, Arrival::task_type)
            .maybe(whole("priority", self.priority)?, Arrival::priority)
            .maybe(weight, Arrival::fairness_weight)
            .maybe(deadline.transpose()?, Arrival::deadline)
            .maybe(whole("failures", self.failures)?, Arrival::failures)
            .maybe(self.cost.as_ref().map(cost).transpose()?, Arrival::cost)
            .maybe(self.flow, Arrival::flow)
            .maybe(
                self.ordered.as_ref().map(ordered).transpose()?,
                Arrival::ordered,
            );
        arrival.validate().map_err(|invalid| invalid.to_string())?;
        Ok(arrival)
    }
}

/// Seconds, or a date and time as Unix time. Logs often leave the zone out; UTC keeps their spacing.
fn moment(field: &str, value: &Value) -> Result<Duration, String> {
    let unix_time = |text: &str| {
        let time = parse_time(field, text).or_else(|_| parse_time(field, &format!("{text}Z")));
        let micros = time.ok()?.timestamp_micros();
        seconds(micros as f64 / 1e6)
    };
    let allowed = "a number of seconds, from 0 to 100 years, or a time such as 2030-01-31 09:00:00";
    (value.as_f64().and_then(seconds))
        .or_else(|| value.as_str().and_then(unix_time))
        .ok_or_else(|| refusal(field, allowed, value))
}

fn span(field: &str, value: &Value) -> Result<Duration, String> {
    let allowed = "a number of seconds, from 0 to 100 years, or a duration such as 1:30:00";
    (value.as_f64().and_then(seconds))
        .or_else(|| parse_duration(field, value.as_str()?).ok())
        .ok_or_else(|| refusal(field, allowed, value))
}

/// Rounded, as a worker's is.
fn cost(value: &Value) -> Result<u64, String> {
    let cost = value.as_f64().filter(|cost| *cost >= 0.0);
    cost.map(|cost| cost.round() as u64)
        .ok_or_else(|| refusal("cost", "a number from 0", value))
}

fn ordered(value: &Value) -> Result<bool, String> {
    value
        .as_bool()
        .ok_or_else(|| refusal("ordered", "true or false", value))
}

fn seconds(count: f64) -> Option<Duration> {
    let micros = (count * 1e6).round() as u64;
    (0.0..=MOST_SECONDS)
        .contains(&count)
        .then(|| Duration::from_micros(micros))
}

/// Also takes `2.0`, as data frames write a column that has gaps.
fn whole<T: TryFrom<i64>>(field: &str, value: Option<Value>) -> Result<Option<T>, String> {
    let read = |value: Value| {
        let number = value.as_f64().filter(|number| number.fract() == 0.0);
        let number = number.ok_or_else(|| refusal(field, "a whole number", &value))?;
        T::try_from(number as i64).map_err(|_| format!("{field}: {value} is out of range"))
    };
    value.map(read).transpose()
}

fn refusal(field: &str, allowed: &str, given: &Value) -> String {
    format!(
        "{field}: must be {allowed}, got {}",
        excerpt(&given.to_string())
    )
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use super::*;

    fn parse(file: impl Into<Vec<u8>>) -> Result<Vec<Arrival>, String> {
        Records::new(Cursor::new(file.into()), LAYOUT)
            .and_then(|records| read(records, &[]))
            .map_err(|error| error.to_string())
    }

    /// A workload, and one of the many ways in which a spreadsheet might save it.
    fn any_sheet(rng: &mut fastrand::Rng) -> (Vec<Arrival>, String) {
        let mut pick = |options: &[&'static str]| options[rng.usize(..options.len())];
        let (delimiter, end) = (pick(&[",", ";", "\t"]), pick(&["\n", "\r\n", "\r"]));
        let (quote, point) = (pick(&["", "\""]), pick(&[".", ","]));
        let point = if delimiter == "," { "." } else { point };
        let mut file = pick(&["", "\u{feff}"]).to_owned();
        file += &pick(&["", "Jobs in March\n\n"]).replace('\n', end);
        let headings = [
            pick(&["at_s", "AT_S", " At S "]),
            "run_s",
            pick(&["fairness_key", "Fairness Key"]),
            pick(&["weight", "fairness_weight"]),
        ];
        let mut order = [0, 1, 2, 3];
        rng.shuffle(&mut order);
        let line = |cells: [String; 4]| {
            let cells = order.map(|column| format!("{quote}{}{quote}", cells[column]));
            cells.join(delimiter) + end
        };
        file += &line(headings.map(String::from));
        let mut arrivals = Vec::new();
        for _ in 0..rng.usize(1..10) {
            let (at, run, key, weight) = (
                rng.u64(..99_999),
                rng.u64(..999),
                rng.u8(..),
                rng.u16(1..=1000),
            );
            let hundredths = |count: u64| format!("{}{point}{:02}", count / 100, count % 100);
            file += &line([
                hundredths(at),
                hundredths(run),
                format!(" User-{key}"),
                format!("{weight}{point}0"),
            ]);
            if rng.bool() {
                file += &(delimiter.repeat(3) + end);
            }
            let [at, run] = [at, run].map(|count| Duration::from_millis(count * 10));
            let arrival = Arrival::new(at, run).fairness_key(format!("user-{key}"));
            arrivals.push(arrival.fairness_weight(weight));
        }
        (arrivals, file)
    }

    #[test]
    fn a_workload_reads_the_same_however_it_was_saved() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (arrivals, file) = any_sheet(&mut rng);
            assert_eq!(parse(file.as_str()), Ok(arrivals), "{file:?}");
        }
    }

    #[test]
    fn a_damaged_workload_is_refused_or_valid() {
        let mut rng = fastrand::Rng::with_seed(2);
        let mut refused = 0;
        for _ in 0..500 {
            let mut file = any_sheet(&mut rng).1.into_bytes();
            for _ in 0..3 {
                let place = rng.usize(..file.len());
                file[place] = rng.choice(*b"-e9\0\xff\",{\n").unwrap();
            }
            match parse(file) {
                Ok(arrivals) => assert!(arrivals.iter().all(|task| task.validate().is_ok())),
                Err(_) => refused += 1,
            }
        }
        assert!((100..500).contains(&refused), "{refused} were refused");
    }

    #[test]
    fn a_files_other_numbers_tell_a_decimal_comma_from_thousands() {
        let runs = |cells: &[&str]| {
            let rows: String = cells.iter().map(|cell| format!("0;{cell}\n")).collect();
            let tasks = parse(format!("at_s;run_s\n{rows}"));
            tasks.map(|tasks| tasks.last().cloned())
        };
        let lasting = |millis| {
            Ok(Some(Arrival::new(
                Duration::ZERO,
                Duration::from_millis(millis),
            )))
        };
        assert_eq!(runs(&["2,5", "2,125"]), lasting(2125));
        assert_eq!(runs(&["2.5", "1.500"]), lasting(1500));
        assert_eq!(runs(&["1.500"]), lasting(1500));
        assert_eq!(runs(&["1,500.25"]), lasting(1_500_250));
        assert_eq!(runs(&["1.001.500,25", "2,125"]), lasting(2125));
        for (cells, refusal) in [
            (
                &["2,5", "2,125", "1.500"][..],
                "line 4: `run_s`: 1.500 is ambiguous",
            ),
            (&["1.500", "2,5"], "so 1.500 above is ambiguous"),
            (&["2,125"], "2,125 is ambiguous"),
            (&["1,50.25"], "must be a number"),
            (&["2.5", "2,5", "2,125"], "2,125 is ambiguous"),
        ] {
            let error = runs(cells).unwrap_err();
            assert!(error.contains(refusal), "{cells:?}: {error}");
        }
    }

    #[test]
    fn times_and_durations_read_as_their_seconds() {
        let seconds = parse("at_s,run_s,deadline\n1546332955.25,5400,1546333200");
        assert!(seconds.is_ok());
        for row in [
            "2019-01-01 08:55:55.25,1:30:00,2019-01-01 09:00",
            "2019-01-01T09:55:55.250+01:00,90m,2019-01-01T09:00:00Z",
        ] {
            assert_eq!(parse(format!("at_s,run_s,deadline\n{row}")), seconds);
        }
    }

    #[test]
    fn a_key_may_be_a_whole_number() {
        let row = |key| format!(r#"{{"at_s": 0, "run_s": 1, "fairness_key": {key}}}"#);
        assert_eq!(parse(row("42")).unwrap()[0].class(), "42");
        assert_eq!(parse(row("42.0")).unwrap()[0].class(), "42");
        assert!(parse(row("4.2")).unwrap_err().contains("fairness_key"));
    }

    #[test]
    fn a_bad_row_is_named_by_line_and_field() {
        for (row, field) in [
            ("-1,1,a,,", "at_s"),
            ("01/02/2019 08:55,1,a,,", "at_s"),
            ("1,1e300,a,,", "run_s"),
            ("1,soon,a,,", "run_s"),
            ("1,,a,,", "run_s"),
            ("1,1,*,,", "fairness_key"),
            ("1,1,a,10,", "priority"),
            ("1,1,a,1.5,", "priority"),
            ("1,1,a,-1,", "priority"),
            ("9,1,a,,5", "deadline"),
        ] {
            let file = format!("at_s,run_s,fairness_key,priority,deadline\n0,1,a,,\n\n{row}\n");
            let error = parse(file).unwrap_err();
            assert!(
                error.starts_with("line 4: ") && error.contains(field),
                "{row}: {error}"
            );
        }
    }
}
