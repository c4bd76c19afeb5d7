//! CSV downloads, in which no cell can be taken for a formula.

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use connector_service::{
    Paging, Result, UsageReport, Workspace,
    limits::MAX_PAGE,
    ports::{EntryFilter, NumberedEntry},
};
use futures_util::{StreamExt, stream};
use http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use mcp_proto::text::reveal;

const LEDGER_COLUMNS: [&str; 13] = [
    "id",
    "at",
    "outcome",
    "caller",
    "user",
    "callId",
    "tool",
    "class",
    "gate",
    "confirmedBy",
    "durationMicros",
    "credits",
    "detail",
];

/// Every entry that `filter` picks, newest first, read a page at a time as the client takes it.
pub async fn ledger(workspace: Workspace, filter: EntryFilter) -> Result<Response> {
    let page = |cursor| Paging { limit: Some(MAX_PAGE), cursor };
    // Read before answering, so that a refusal is still a status.
    let first = workspace.ledger(filter.clone(), &page(None)).await?;
    let start =
        [rows([LEDGER_COLUMNS.map(str::to_owned)]), rows(first.items.iter().map(ledger_row))]
            .concat();
    let rest = stream::try_unfold(first.next_cursor, move |cursor| {
        let (workspace, filter) = (workspace.clone(), filter.clone());
        async move {
            let Some(cursor) = cursor else { return Result::<_>::Ok(None) };
            let next = workspace.ledger(filter, &page(Some(cursor))).await?;
            Ok(Some((rows(next.items.iter().map(ledger_row)), next.next_cursor)))
        }
    });
    Ok(download("ledger", Body::from_stream(stream::once(async { Ok(start) }).chain(rest))))
}

/// One row for each workspace, period and outcome.
pub fn usage(report: &UsageReport) -> Response {
    let columns = ["workspace", "period", "outcome", "calls", "credits"].map(str::to_owned);
    let usage = report.usage.iter().map(|row| {
        let outcome = row.outcome.as_str().into();
        [
            row.workspace.clone(),
            row.period.clone(),
            outcome,
            row.calls.to_string(),
            row.credits.to_string(),
        ]
    });
    download("usage", rows([columns].into_iter().chain(usage)).into())
}

fn ledger_row(NumberedEntry { id, entry }: &NumberedEntry) -> [String; LEDGER_COLUMNS.len()] {
    let text = |text: Option<&str>| text.unwrap_or_default().to_owned();
    [
        id.to_string(),
        entry.at.to_string(),
        entry.outcome.as_str().into(),
        entry.caller.to_string(),
        text(entry.user.as_deref()),
        text(entry.call_id.as_deref()),
        text(entry.tool.as_deref()),
        text(entry.class.map(|class| class.as_str())),
        text(entry.gate.map(|gate| gate.as_str())),
        text(entry.confirmed_by.as_deref()),
        entry.duration_micros.to_string(),
        entry.credits.to_string(),
        text(entry.detail.as_deref()),
    ]
}

fn rows<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> Vec<u8> {
    // Quoting all text keeps a cell whole in a spreadsheet that splits at semicolons.
    let mut writer =
        csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    for row in rows {
        writer
            .write_record(row.map(|cell| inert(&cell)))
            .expect("rows of one length go into memory");
    }
    writer.into_inner().expect("memory takes every write")
}

fn inert(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("{}{}", if is_formula { "'" } else { "" }, reveal(cell))
}

fn download(name: &str, body: Body) -> Response {
    let disposition = format!("attachment; filename=\"{name}.csv\"");
    ([(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, &disposition)], body)
        .into_response()
}
