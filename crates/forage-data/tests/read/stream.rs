//! Streams, which are read a few lines at a time.

use forage_data::{EventStream, Excerpt, ReadOptions};

/// Each event's user, item and type, with `!` if it is no like, however many lines are read at a time.
fn followed(text: &str) -> (Vec<String>, usize) {
    let lines = Vec::from_iter(text.lines().map(|line| line.as_bytes().to_vec()));
    let read = |at_a_time| {
        let (mut stream, mut excerpt) = (EventStream::new(ReadOptions::default()), Excerpt::default());
        lines.chunks(at_a_time).for_each(|lines| stream.read(lines, &mut excerpt).unwrap());
        let events = excerpt.events.into_iter().map(|event| {
            let owner = event.user.or(event.session).unwrap();
            format!("{owner} {} {}{}", event.item, event.kind, if event.liked { "" } else { "!" })
        });
        (events.collect(), excerpt.skipped.len())
    };
    (2..=lines.len()).for_each(|at_a_time| assert_eq!(read(at_a_time).0, read(1).0, "{at_a_time} at a time"));
    read(1)
}

#[test]
fn a_stream_reads_the_same_however_it_is_cut() {
    let table = "customer;product;stars\n1;tea;5\n2;tea;5\n3;tea;2\nnonsense\n4;tea;many\n0;mug;4\n";
    let events = ["1 tea click", "2 tea click", "3 tea click!", "0 mug click"];
    assert_eq!(followed(table), (events.map(String::from).into(), 2));

    assert_eq!(followed("1,10\n2,10\n2,11\n").0, ["1 10 click", "2 10 click", "2 11 click"]);

    let objects = r#"{"page": "/"}
        {"user_id": "ann", "event": "purchase", "items": [{"sku": "tea"}, {"sku": "mug"}]}
        {"user": "bob", "item": "pot", "type": "cart"}
        [1, 2]
        {"session_id": "s", "event": "view", "items": [{"sku": "pot"}]}"#;
    assert_eq!(followed(objects).0, ["ann tea purchase", "ann mug purchase", "bob pot cart", "s pot view"]);
}

#[test]
fn a_long_excerpt_has_no_sessions_that_a_short_one_would_lack() {
    let rows = (0..200).map(|at| format!("u{},i{at},{}", at / 20, 1 + at % 20 / 5));
    let lines = Vec::from_iter(["user,item,time".to_owned()].into_iter().chain(rows).map(String::into_bytes));
    let mut excerpt = Excerpt::default();
    EventStream::new(ReadOptions::default()).read(&lines, &mut excerpt).unwrap();
    assert_eq!(excerpt.events.iter().filter(|event| event.session.is_none()).count(), 200);
}
