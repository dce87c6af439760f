//! No scheduling statement has a plan whose cost follows the size of a table. The statements inside
//! stored functions are held by `costs`, since EXPLAIN does not show them.

use std::path::Path;

use serde_json::Value;
use sqlx::{AssertSqlSafe, Executor, PgConnection, Row};
use turnwise::{Claim, Failure, KeyChange, Outcome};

use crate::support::harness::{Harness, job};

/// The tables that grow with the number of tasks or keys.
const GROWING: [&str; 19] = [
    "tasks",
    "finished",
    "retries",
    "unique_keys",
    "markers",
    "reports",
    "classes",
    "lanes",
    "ordered_flows",
    "flow_counts",
    "lease_checks",
    "rate_buckets",
    "key_settings",
    "events",
    "unpublished_events",
    "batches",
    "unended_batches",
    "batch_notes",
    "schedules",
];

/// Each statement that runs with pinned plans: its file's name, and its text.
fn statements() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("host/store/sql");
    let read = |path: &Path| std::fs::read_to_string(path).unwrap();
    let without_comments = |text: String| {
        Vec::from_iter(text.lines().filter_map(|line| line.split("--").next())).join("\n")
    };
    let columns = without_comments(read(&root.join("task_columns.sql")));
    let folders = root.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let folders = folders
        .filter(|path| path.is_dir() && !path.ends_with("migrate") && !path.ends_with("enqueue"));
    folders
        .flat_map(|folder| {
            folder
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path())
        })
        .filter(|path| !read(path).starts_with("-- Unpinned:"))
        .map(|path| {
            let name = path.strip_prefix(&root).unwrap().display().to_string();
            (
                name,
                without_comments(read(&path)).replace("{task_columns}", &columns),
            )
        })
        .collect()
}

/// The plan that Postgres would keep for any arguments.
async fn generic_plan(
    harness: &Harness,
    connection: &mut PgConnection,
    text: &str,
) -> sqlx::Result<Value> {
    let (mut pieces, mut names) = (text.split('@'), Vec::new());
    let mut sql = pieces.next().unwrap().to_owned();
    for piece in pieces {
        let end = piece.find(|next: char| !next.is_alphanumeric() && next != '_');
        let (name, rest) = piece.split_at(end.unwrap_or(piece.len()));
        if !names.contains(&name) {
            names.push(name);
        }
        sql += &format!(
            "${}{rest}",
            names.iter().position(|known| *known == name).unwrap() + 1
        );
    }
    let arguments = if names.is_empty() {
        String::new()
    } else {
        format!("({})", vec!["NULL"; names.len()].join(", "))
    };
    connection
        .execute(harness.in_schema(&format!("DEALLOCATE ALL; PREPARE checked AS {sql}")))
        .await?;
    let explain = AssertSqlSafe(format!("EXPLAIN (FORMAT JSON) EXECUTE checked{arguments}"));
    let row = connection.fetch_one(explain).await?;
    Ok(serde_json::from_str::<Value>(row.get_unchecked(0)).unwrap()[0]["Plan"].take())
}

/// The growing tables that `plan` reads with neither a condition on an index nor a limit to stop it.
fn unbounded_scans(plan: &Value, limited: bool) -> Vec<String> {
    let kind = plan["Node Type"].as_str().unwrap();
    let table = plan["Relation Name"]
        .as_str()
        .filter(|table| GROWING.contains(table));
    let is_bounded = match kind {
        "Seq Scan" => false,
        "Index Scan" | "Index Only Scan" => limited || plan.get("Index Cond").is_some(),
        _ => true,
    };
    let limited = kind == "Limit" || limited && kind == "LockRows";
    let children = plan["Plans"].as_array().into_iter().flatten();
    let own = table
        .filter(|_| !is_bounded)
        .map(|table| format!("{kind} on {table}"));
    children
        .flat_map(|child| unbounded_scans(child, limited))
        .chain(own)
        .collect()
}

async fn faults(harness: &Harness, statements: &[(String, String)]) -> Vec<String> {
    let mut connection = harness.pool().acquire().await.unwrap().detach();
    let off = [
        "seqscan",
        "bitmapscan",
        "sort",
        "incremental_sort",
        "hashjoin",
        "mergejoin",
    ]
    .map(|name| format!("SET enable_{name} = off;"));
    let pin = format!(
        "SET jit = off; SET plan_cache_mode = force_generic_plan; {}",
        off.concat()
    );
    connection.execute(AssertSqlSafe(pin)).await.unwrap();
    let mut faults = Vec::new();
    for (name, text) in statements {
        let found = match generic_plan(harness, &mut connection, text).await {
            Ok(plan) => unbounded_scans(&plan, false),
            Err(error) => vec![error.to_string()],
        };
        faults.extend(found.iter().map(|fault| format!("{name}: {fault}")));
    }
    faults
}

#[tokio::test]
async fn no_statement_scans_a_table_whether_it_is_empty_or_grown() {
    let (harness, statements) = (Harness::fair().await, statements());
    assert!(statements.len() > 50);
    let analyze = format!("ANALYZE turnwise.{}", GROWING.join(", turnwise."));
    assert_eq!(faults(&harness, &statements).await, [""; 0], "new");
    harness.sql(&analyze).await;
    assert_eq!(faults(&harness, &statements).await, [""; 0], "empty");

    harness
        .set_key(&KeyChange::new("*").rate("99/h".parse().ok()))
        .await
        .unwrap();
    let tasks: Vec<_> = (0..5000)
        .map(|n| job(&format!("k{}", n % 500)).unique_key(n.to_string()))
        .collect();
    harness.enqueue_all(&tasks).await.unwrap();
    for outcome in [Outcome::Complete, Outcome::Fail(Failure::new("no"))] {
        let leased = harness.claim(&Claim::default().max(1000)).await.unwrap();
        let outcomes: Vec<_> = leased
            .iter()
            .map(|task| (task.lease(), outcome.clone()))
            .collect();
        harness.record(&outcomes).await.unwrap();
    }
    harness.sql(&analyze).await;
    assert_eq!(faults(&harness, &statements).await, [""; 0], "grown");

    let planted = (
        "planted".into(),
        "SELECT FROM turnwise.tasks WHERE reason = @reason".into(),
    );
    assert_eq!(
        faults(&harness, &[planted]).await,
        ["planted: Seq Scan on tasks"]
    );
}
