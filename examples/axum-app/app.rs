//! Signs users up, and welcomes each one in the background.

use std::path::Path;

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use sqlx::migrate::Migrator;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use turnwise::http::Api;
use turnwise::worker::{Context, Worker};
use turnwise::{Engine, Error, Failure, NewTask, Payload};

const MIGRATIONS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/axum-app/migrations");

#[derive(Deserialize)]
struct SignUp {
    team: String,
    email: String,
}

#[derive(Serialize, Deserialize)]
struct Welcome {
    user: i64,
}

/// Serves and works until `stop`.
pub async fn run(
    engine: Engine,
    listener: TcpListener,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    // The application's migrations and Turnwise's have separate ledgers.
    Migrator::new(Path::new(MIGRATIONS))
        .await?
        .run(engine.pool())
        .await?;

    let jobs = Api::new(engine.clone()).shutdown(stop.clone().cancelled_owned());
    let app = Router::new()
        .route("/users", post(sign_up))
        .with_state(engine.clone())
        .nest("/jobs", jobs.router()?);
    let serving = axum::serve(listener, app).with_graceful_shutdown(stop.clone().cancelled_owned());
    let working = Worker::new(&engine)
        .handle("welcome", welcome)
        .run(stop.cancelled());

    let (served, worked) = tokio::join!(serving.into_future(), working);
    served?;
    Ok(worked?)
}

/// Returns the task's id.
async fn sign_up(
    State(engine): State<Engine>,
    Json(form): Json<SignUp>,
) -> Result<Json<i64>, (StatusCode, String)> {
    match add_user(&engine, &form).await {
        Ok(Some(task)) => Ok(Json(task)),
        Ok(None) => Err((StatusCode::CONFLICT, "this address is taken".into())),
        Err(Error::Invalid(invalid)) => {
            Err((StatusCode::UNPROCESSABLE_ENTITY, invalid.to_string()))
        }
        Err(error) => {
            eprintln!("cannot sign up: {error}");
            Err((StatusCode::SERVICE_UNAVAILABLE, "try again later".into()))
        }
    }
}

/// The user and the task exist together or not at all.
async fn add_user(engine: &Engine, form: &SignUp) -> turnwise::Result<Option<i64>> {
    let mut transaction = engine.pool().begin().await?;
    let insert = sqlx::query_scalar(
        "INSERT INTO users (team, email) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id",
    );
    let insert = insert.bind(&form.team).bind(&form.email);
    let Some(user) = insert.fetch_optional(&mut *transaction).await? else {
        return Ok(None);
    };
    let task = NewTask::new("welcome")
        .fairness_key(&form.team)
        .payload(Payload::new(&Welcome { user })?);
    let id = engine.enqueue_in(&mut transaction, &task).await?;
    transaction.commit().await?;
    Ok(Some(id))
}

/// The update and the task's completion commit together.
async fn welcome(welcome: Welcome, context: Context) -> Result<(), Failure> {
    let mut transaction = context.engine().pool().begin().await?;
    let update = sqlx::query("UPDATE users SET welcomed = true WHERE id = $1");
    update.bind(welcome.user).execute(&mut *transaction).await?;
    Ok(context.commit(transaction).await?)
}
