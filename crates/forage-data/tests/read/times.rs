use forage_data::{Content, DateOrder, ReadOptions};
use serde_json::{Value, json};

use crate::{events, read, refusal};

/// 2024-01-31T00:00:00Z.
const MIDNIGHT: i64 = 1_706_659_200_000;
const HOUR: i64 = 3_600_000;

fn log(times: &[&str]) -> String {
    times.iter().fold("user\titem\ttime\n".to_owned(), |log, time| format!("{log}u\ti\t{time}\n"))
}

fn times(cells: &[&str]) -> Value {
    events(log(cells)).all("time")
}

#[test]
fn one_moment_in_every_spelling() {
    let spellings = [
        "1706711400",
        "1706711400.0",
        "1706711400000",
        "1706711400000000",
        "1706711400000000000",
        "1.7067114e9",
        "1,706,711,400",
        "2024-01-31T14:30:00Z",
        "2024-01-31 14:30",
        "2024-01-31T20:00:00+05:30",
        "2024-01-31T09:30:00.000-0500",
        "2024-01-31 14:30:00 UTC",
        "2024-01-31 15:30:00 +0100",
        "2024/1/31 14:30",
        "31/01/2024 14:30:00",
        "1/31/24 2:30 PM",
        "31.01.2024 14:30",
        "31-Jan-2024 14:30",
        "January 31, 2024 2:30 pm",
        "Wed, 31 Jan 2024 14:30:00 GMT",
        "Wed Jan 31 07:30:00 -0700 2024",
        "Wed Jan 31 14:30:00 +0000 2024",
        "Wed Jan 31 14:30:00 2024",
        "Wed Jan 31 15:30:00 CET 2024",
        "Wed Jan 31 2024 15:30:00 GMT+0100 (Central European Standard Time)",
        "2024-01-31 22:30:00 +0800 CST",
        "31/Jan/2024:14:30:00 +0000",
        "January 31st, 2024 at 2:30 PM",
        "2024年1月31日 14:30",
        "202401311430",
        "20240131143000",
        "45322.6041666667",
    ];
    for spelling in spellings {
        assert_eq!(times(&[spelling]), json!([MIDNIGHT + 29 * HOUR / 2]), "{spelling}");
    }
    assert_eq!(times(&["2024-01-31"]), json!([MIDNIGHT]));
    assert_eq!(times(&["20240131"]), json!([MIDNIGHT]));
    for period in ["2024", "202401"] {
        assert_eq!(events(format!("user,item,date\nu,i,{period}\n")).all("time"), json!([MIDNIGHT - 30 * 24 * HOUR]));
    }
    assert_eq!(times(&["Wed Jan 31 00:01:02 +0000 2024"]), json!([MIDNIGHT + 62_000]));
    assert_eq!(times(&["1706659200.277"]), json!([MIDNIGHT + 277]));
}

#[test]
fn one_late_date_decides_the_order_of_the_whole_column() {
    let first = |last| times(&[vec!["01/02/2024"; 1500], vec![last]].concat())[0].clone();
    assert_eq!(first("13/02/2024"), MIDNIGHT + 24 * HOUR);
    assert_eq!(first("02/13/2024"), MIDNIGHT - 29 * 24 * HOUR);
}

#[test]
fn dates_that_fit_both_orders_or_neither_need_the_option() {
    let unclear = log(&["01/01/2024", "01/02/2024"]);
    let message = refusal(&unclear);
    assert!(message.contains("line 3") && message.contains("--date-order"), "{message}");
    assert!(refusal(log(&["13/02/2024", "02/13/2024"])).contains("--date-order"));

    let options = ReadOptions { date_order: Some(DateOrder::DayFirst), ..Default::default() };
    assert_eq!(read(Content::Events, unclear, &options).unwrap().entries[1]["time"], MIDNIGHT + 24 * HOUR);
}

#[test]
fn a_date_and_a_clock_in_two_columns_are_added() {
    assert_eq!(events("user,item,date,time\nu,i,2024-01-31,02:00\n").all("time"), json!([MIDNIGHT + 2 * HOUR]));
}

#[test]
fn a_birthday_is_never_the_time_but_is_pointed_out() {
    let found = events("user,item,birthday\nu,i,1990-01-31\n");
    assert_eq!(found.all("time"), json!([null]));
    assert!(found.reading.notes[0].contains("--column time=\"birthday\""));
}

#[test]
fn a_log_that_starts_on_new_years_day_takes_its_order_from_later() {
    assert_eq!(times(&[vec!["01/01/2024"; 1500], vec!["31/01/2024"]].concat())[1500], MIDNIGHT);
    assert_eq!(times(&["01/01/2024"]), json!([MIDNIGHT - 30 * 24 * HOUR]));
}

#[test]
fn short_years_in_front_are_not_taken_for_days() {
    let year_first = log(&["24/01/31", "24/02/01", "24/02/02", "24/03/09"]);
    assert!(refusal(&year_first).contains("--date-order year-first"));
    let options = ReadOptions { date_order: Some(DateOrder::YearFirst), ..Default::default() };
    assert_eq!(read(Content::Events, year_first, &options).unwrap().entries[0]["time"], MIDNIGHT);
    assert_eq!(times(&["1/31/24", "1/31/23", "1/31/22"])[0], MIDNIGHT);
    assert_eq!(times(&["31/01/24", "01/02/24", "02/02/25", "09/03/26"])[0], MIDNIGHT);
}

#[test]
fn a_row_dated_in_the_future_loses_its_time_and_is_reported() {
    let found = events(log(&["2024-01-31", "2099-01-01", "2024-01-31"]));
    assert_eq!(found.all("time"), json!([MIDNIGHT, null, MIDNIGHT]));
    assert!(found.reading.warnings.iter().any(|warning| warning.contains("line 3")));
}

#[test]
fn a_count_of_each_users_orders_gives_their_order() {
    let found = events("order_id,household_key,order_number,product_id\n7,a,2,x\n8,b,1,y\n9,a,1,y\n");
    assert_eq!((found.all("user"), found.all("time")), (json!(["a", "b", "a"]), json!([2000, 1000, 1000])));
}

#[test]
fn counted_times_that_lines_share_are_orders() {
    let last_session = |lines_an_order: usize| {
        let line = |at: usize| format!("u{},i{at},{}\n", at / 20, 1 + at % 20 / lines_an_order);
        events(format!("user,item,time\n{}", String::from_iter((0..200).map(line)))).all("session")[199].clone()
    };
    assert_eq!([5, 1, 20].map(last_session), [json!("4"), json!(null), json!(null)]);
}
