//! `turnwise schedule ...`

use anyhow::Result;
use clap::Subcommand;
use turnwise::admin::{
    DeleteSchedule, LARGEST_PAGE, ListSchedules, PauseSchedule, SchedulePage, SetSchedule,
    ShowSchedule,
};
use turnwise::{Missed, Payload, Schedule};

use super::Globals;
use super::admin::Admin;
use super::output::Output;
use super::values::{self, cell};

#[derive(Subcommand)]
pub enum Command {
    /// Store a schedule, in place of any with its name
    Set {
        /// The schedule's name
        name: String,
        /// Five fields such as '30 2 * * MON-FRI', or six with seconds first
        #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
        cron: String,
        /// The zone whose clocks --cron reads, such as Europe/Berlin [default: UTC]
        #[arg(long, value_name = "ZONE")]
        time_zone: Option<String>,
        /// The task that each tick enqueues
        #[arg(long, value_name = "TASK_JSON", value_parser = values::json)]
        task: Payload,
        /// Of the ticks that pass while no host runs, enqueue none, the latest or each [default: once]
        #[arg(long, value_name = "skip|once|all", value_parser = values::named::<Missed>)]
        missed: Option<Missed>,
    },
    /// List the schedules, each with its next tick
    List,
    /// Show one schedule
    Show {
        /// The schedule
        name: String,
    },
    /// Stop a schedule's ticks
    Pause {
        /// The schedule
        name: String,
    },
    /// Let a schedule tick again, from now
    Resume {
        /// The schedule
        name: String,
    },
    /// Remove a schedule; the tasks that it has enqueued go on
    Delete {
        /// The schedule
        name: String,
    },
}

const HEADINGS: [&str; 8] = [
    "NAME",
    "CRON",
    "TIME ZONE",
    "MISSED",
    "NEXT",
    "LAST",
    "TASK",
    "ERROR",
];

pub async fn run(command: Command, globals: &Globals) -> Result<()> {
    let (admin, output) = (Admin::open(globals).await?, globals.output);
    let schedule = match command {
        Command::Set {
            name,
            cron,
            time_zone,
            task,
            missed,
        } => {
            let request = SetSchedule {
                name,
                cron,
                time_zone,
                missed,
                task,
            };
            admin.send(&request).await?
        }
        Command::Show { name } => admin.send(&ShowSchedule { name }).await?,
        Command::Pause { name } => admin.send(&PauseSchedule { name, paused: true }).await?,
        Command::Resume { name } => {
            admin
                .send(&PauseSchedule {
                    name,
                    paused: false,
                })
                .await?
        }
        Command::List => return list(&admin, output).await,
        Command::Delete { name } => {
            let reply = admin.send(&DeleteSchedule { name }).await?;
            let text = match reply.deleted {
                true => format!("Deleted the schedule {}.", reply.name),
                false => format!("There was no schedule {}.", reply.name),
            };
            return output.item(&reply, text);
        }
    };
    output.table(&[schedule], HEADINGS, row)
}

async fn list(admin: &Admin, output: Output) -> Result<()> {
    let first = ListSchedules {
        after: None,
        limit: Some(LARGEST_PAGE),
    };
    let mut is_first = true;
    let print = |page: SchedulePage| match std::mem::take(&mut is_first) {
        true => output.table(&page.schedules, HEADINGS, row),
        false => output.more_rows(&page.schedules, HEADINGS, row),
    };
    admin.each_page(first, print).await
}

fn row(schedule: &Schedule) -> [String; 8] {
    [
        schedule.name.clone(),
        schedule.cron.clone(),
        schedule.time_zone.clone(),
        schedule.missed.to_string(),
        schedule
            .next_at
            .map_or_else(|| "paused".into(), values::time),
        cell(schedule.last_at.map(values::time)),
        values::excerpt(schedule.task.as_json()),
        cell(schedule.error.as_ref()),
    ]
}
