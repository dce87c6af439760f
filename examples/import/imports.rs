//! An import is a batch. It starts as one part, which splits until each part is small enough to load.
//! When the last part has ended, the batch's `then` task records how the import went.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use turnwise::worker::{Context, Worker};
use turnwise::{Engine, Failure, NewTask, Payload};

const TABLES: &str = "
    CREATE TABLE imports (file text PRIMARY KEY, status text NOT NULL DEFAULT 'running');
    CREATE TABLE contacts (file text REFERENCES imports, line integer, PRIMARY KEY (file, line))";

/// The most lines that one task loads.
const PART_LINES: i32 = 250;

/// The lines of a file from `first` up to, and not including, `end`.
#[derive(Serialize, Deserialize)]
struct Part {
    file: String,
    first: i32,
    end: i32,
}

/// What Turnwise adds to the metadata of a `then` task.
#[derive(Deserialize)]
struct Metadata {
    batch: Counts,
}

#[derive(Deserialize)]
struct Counts {
    total: u64,
    done: u64,
    was_cancelled: bool,
}

/// Runs two imports, cancels the second, and returns the status and the rows of each.
pub async fn run(engine: &Engine) -> anyhow::Result<Vec<(String, String, i64)>> {
    sqlx::raw_sql(TABLES).execute(engine.pool()).await?;
    start(engine, "acme", "customers.csv", 5000).await?;
    let mistake = start(engine, "acme", "wrong-file.csv", 100_000_000).await?;

    let customer = async {
        while engine.batch(mistake).await?.done < 10 {
            sleep(Duration::from_millis(20)).await;
        }
        engine.cancel_batch(mistake).await?;
        let running = "SELECT EXISTS (SELECT FROM imports WHERE status = 'running')";
        while sqlx::query_scalar(running).fetch_one(engine.pool()).await? {
            sleep(Duration::from_millis(20)).await;
        }
        anyhow::Ok(())
    };
    let mut waited = Ok(());
    Worker::new(engine)
        .handle("import_part", import_part)
        .handle("import_ended", import_ended)
        .concurrency(4)
        .run(async { waited = customer.await })
        .await?;
    waited?;

    let summary = "SELECT file, status, count(line) FROM imports LEFT JOIN contacts USING (file) \
                   GROUP BY file, status ORDER BY file";
    Ok(sqlx::query_as(summary).fetch_all(engine.pool()).await?)
}

/// The import's row, its batch and its first part are committed together. Returns the batch.
async fn start(engine: &Engine, tenant: &str, file: &str, lines: i32) -> anyhow::Result<i64> {
    let mut transaction = engine.begin().await?;
    sqlx::query("INSERT INTO imports (file) VALUES ($1)")
        .bind(file)
        .execute(&mut *transaction)
        .await?;

    let then = NewTask::new("import_ended")
        .fairness_key(tenant)
        .payload(Payload::new(file)?);
    let batch = engine
        .open_batch_in(&mut transaction, Some(&then))
        .await?
        .id;
    let whole = part_task(file, 0, lines)?.fairness_key(tenant).batch(batch);
    engine.enqueue_in(&mut transaction, &whole).await?;
    // Its members can still add members.
    engine.close_batch_in(&mut transaction, batch).await?;

    transaction.commit().await?;
    Ok(batch)
}

fn part_task(file: &str, first: i32, end: i32) -> Result<NewTask, turnwise::Invalid> {
    let file = file.into();
    Ok(NewTask::new("import_part").payload(Payload::new(&Part { file, first, end })?))
}

/// Splits a part or loads it. Either commits with the task's completion, so a retry does neither twice.
async fn import_part(Part { file, first, end }: Part, context: Context) -> Result<(), Failure> {
    let (engine, task) = (context.engine(), context.task());
    let mut transaction = engine.begin().await?;
    if end - first > PART_LINES {
        let batch = task
            .batch
            .ok_or_else(|| Failure::new("a part needs a batch").permanent())?;
        let middle = first.midpoint(end);
        let halves = [
            part_task(&file, first, middle)?,
            part_task(&file, middle, end)?,
        ]
        .map(|half| half.parent(task.id).batch(batch));
        engine.enqueue_all_in(&mut transaction, &halves).await?;
    } else {
        // A real import would read these lines of the file.
        sqlx::query("INSERT INTO contacts SELECT $1, generate_series($2, $3 - 1)")
            .bind(&file)
            .bind(first)
            .bind(end)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(context.commit(transaction).await?)
}

/// Keeps the rows of an import only if every part was loaded.
async fn import_ended(file: String, context: Context) -> Result<(), Failure> {
    let metadata = context.task().metadata.clone().unwrap_or_default();
    let counts = metadata.parse::<Metadata>()?.batch;
    let status = match counts.was_cancelled {
        true => "cancelled",
        false if counts.done < counts.total => "failed",
        false => "imported",
    };
    let mut transaction = context.engine().begin().await?;
    sqlx::query(
        "WITH undone AS (DELETE FROM contacts WHERE file = $1 AND $2 <> 'imported') \
         UPDATE imports SET status = $2 WHERE file = $1",
    )
    .bind(&file)
    .bind(status)
    .execute(&mut *transaction)
    .await?;
    Ok(context.commit(transaction).await?)
}
