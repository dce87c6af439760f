//! The files in `migrations/`.

use sha2::{Digest, Sha256};

pub(super) struct Migration {
    pub name: &'static str,
    pub sql: &'static str,
    /// Whether releases that do not know it must refuse the schema.
    pub breaking: bool,
}

macro_rules! migration {
    ($name:literal, breaking: $breaking:literal) => {
        Migration {
            name: $name,
            sql: include_str!(concat!("../../../migrations/", $name, ".sql")),
            breaking: $breaking,
        }
    };
}

macro_rules! function {
    ($name:literal) => {
        include_str!(concat!("../../../migrations/functions/", $name, ".sql"))
    };
}

/// A migration's version is its place here, from 1. Never edit a released one.
pub(super) const MIGRATIONS: &[Migration] = &[
    migration!("0001_tasks", breaking: true),
    migration!("0002_fairness", breaking: true),
    migration!("0003_deployment", breaking: true),
    migration!("0004_insert_tasks", breaking: true),
    migration!("0005_enqueue", breaking: false),
    migration!("0006_settings", breaking: false),
    migration!("0007_services", breaking: false),
    migration!("0008_producers", breaking: false),
    migration!("0009_dispatch", breaking: true),
    migration!("0010_governors", breaking: false),
    migration!("0011_flows", breaking: false),
    migration!("0012_task_life", breaking: false),
    migration!("0013_batches", breaking: false),
    migration!("0014_limits", breaking: false),
    migration!("0015_schedules", breaking: false),
    migration!("0016_operations", breaking: false),
];

/// Installed in this order, so a function in `LANGUAGE sql` comes after those that it calls.
/// `turnwise.now` is not here: installing it again would restart a clock that a test has stopped.
pub(super) const FUNCTIONS: &[&str] = &[
    function!("legible"),
    function!("announce"),
    function!("announce_free_slots"),
    function!("unique_keys"),
    function!("batches"),
    function!("follow_up"),
    function!("end_tasks"),
    function!("announce_marker"),
    function!("add_tasks"),
    function!("add_task"),
    function!("refuse"),
    function!("read_text"),
    function!("read_whole"),
    function!("read_duration"),
    function!("read_time"),
    function!("read_key"),
    function!("read_requirements"),
    function!("read_payload"),
    function!("read_metadata"),
    function!("read_task"),
    function!("enqueue"),
    function!("enqueue_all"),
    function!("add_from_template"),
    function!("open_batch"),
    function!("close_batch"),
    function!("end_batch"),
    function!("advance_schedule"),
    function!("claims/exact_time"),
    function!("claims/lookups"),
    function!("claims/writers"),
    function!("claims/lock_queue"),
    function!("claims/queue_row"),
    function!("governors/rulings"),
    function!("governors/appoint_governors"),
    function!("current_stalls"),
    function!("claims/flows"),
    function!("claims/flow_caps"),
    function!("claims/admit_ordered"),
    function!("claims/fold_markers"),
    function!("claims/fold_reports"),
    function!("claims/wake_classes"),
    function!("claims/fold_queue"),
    function!("claims/open_dispatch"),
    function!("claims/pack_task"),
    function!("claims/read_line"),
    function!("claims/read_lanes"),
    function!("claims/read_classes"),
    function!("claims/count_lane"),
    function!("claims/lease_tasks"),
    function!("claims/settle_classes"),
    function!("claims/close_dispatch"),
    function!("claims/lease_sole_task"),
    function!("claims/flush_commits"),
    function!("claims/tidy_queue"),
    function!("claims/log_key_change"),
];

/// The SHA-256 of `sql`, whichever line ends the checkout gave it.
pub(super) fn checksum(sql: &str) -> String {
    format!("{:x}", Sha256::digest(sql.replace("\r\n", "\n")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_migrations_are_unchanged() {
        let released = [
            "a2c3918a306d8c0af661cd028e8e2b39f2ec00eb37c277b12e5b652176956f0a",
            "c5033e5973736aac4da33cce89f3ec268547cb75148eea8a659e77ceb4ff969b",
            "76e069b266cc9f02c2fe47ea02fd05598ad07d49ddaac8949bc8e7dce9d3c528",
            "f939b2f4b1ab429d22658029e7ecd8966bf74595c626af092cdd4604fa16f197",
            "203eb8465fd068e0b19f0fa7fa3a3a6fdbf681864686eccf30957a7c7a8ea852",
        ];
        for (migration, released) in MIGRATIONS.iter().zip(released) {
            assert_eq!(checksum(migration.sql), released, "{}", migration.name);
        }
    }

    #[test]
    fn every_file_is_listed() {
        let migrations: Vec<_> = MIGRATIONS.iter().map(|migration| migration.sql).collect();
        for (folder, listed) in [
            ("migrations", &*migrations),
            ("migrations/functions", FUNCTIONS),
            ("migrations/functions/claims", FUNCTIONS),
        ] {
            let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(folder);
            let paths = folder
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path());
            for path in paths.filter(|path| path.is_file()) {
                let sql = std::fs::read_to_string(&path).unwrap();
                assert!(listed.contains(&sql.as_str()), "{path:?} is not listed");
            }
        }
    }
}
