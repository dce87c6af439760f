//! Every tenant, searched and sorted.

use maud::html;

use crate::admin::console::{Order, Ranking};
use crate::http::console::html::format::several;
use crate::http::console::html::forms::filters;
use crate::http::console::html::parts::{PAGE_SIZE, Paging, counted, heading, link, tabs};
use crate::http::console::html::{Page, tenants};
use crate::http::console::link::Link;
use crate::http::console::{Route, Visit};
use crate::http::problem::Problem;
use crate::model::DEFAULT_QUEUE;

pub const ROUTE: Route = ("tenants", &["search", "queue", "sort", "page"]);

pub async fn show(visit: Visit) -> Result<Page, Problem> {
    let (here, paging) = (&visit.here, Paging::of(&visit)?);
    let ranking = Ranking {
        order: visit.parse("sort")?.unwrap_or(Order::Activity),
        queue: here.get("queue"),
        search: here.get("search"),
        skip: paging.skip(),
        size: PAGE_SIZE,
    };
    let Some(census) = visit.census().await? else {
        return Ok(Page::counting("Tenants"));
    };
    let (found, total) = ranking.of(&census);
    let if_empty = "No such tenant has a live task, or has run one lately.";
    let list = tenants::list(&visit, &census, &found, if_empty).await?;

    let note =
        html! { (several(total as u64, "tenant")) " · " (counted(census.at, visit.now().await?)) };
    let orders = Order::ALL.map(|order| (Some(order.as_str()), label(order)));
    let body = html! {
        (heading("Tenants", note, html! {}))
        section.card {
            (filters(here, &["sort"], &[("Key contains", "search"), ("Queue", "queue")]))
            (tabs(here, ("sort", Some(ranking.order.as_str())), orders))
            (list)
            @if let (Some(key), 0) = (ranking.search, total) {
                @let page = Link::tenant(ranking.queue.unwrap_or(DEFAULT_QUEUE), key);
                p.foot { (link(page, &format!("Open the page of {key} anyway"))) }
            }
            (paging.pager(here, total))
            (tenants::legend())
        }
    };
    Ok(Page::new("Tenants", body))
}

fn label(order: Order) -> &'static str {
    match order {
        Order::Activity => "Busiest",
        Order::Backlog => "Backlog",
        Order::Wait => "Wait",
        Order::Running => "Running",
        Order::Failures => "Failures",
        Order::Time => "Worker time",
        Order::Shortfall => "Behind",
        Order::Key => "Name",
    }
}
