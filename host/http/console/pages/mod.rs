//! The pages, a file for each.

mod alerts;
mod batches;
mod events;
pub(super) mod overview;
mod policies;
mod queue;
mod queues;
mod schedules;
mod task;
pub(super) mod tasks;
mod tenant;
mod tenants;

use super::{Named, page};

pub(super) fn routes() -> Vec<Named> {
    vec![
        page(overview::ROUTE, overview::show),
        page(tenants::ROUTE, tenants::show),
        page(tenant::ROUTE, tenant::show),
        page(tasks::ROUTE, tasks::show),
        page(task::ROUTE, task::show),
        page(queues::ROUTE, queues::show),
        page(queue::ROUTE, queue::show),
        page(batches::LIST, batches::list),
        page(batches::ONE, batches::one),
        page(schedules::ROUTE, schedules::show),
        page(policies::ROUTE, policies::show),
        page(events::ROUTE, events::show),
    ]
}
