use forage_data::{Content, ReadOptions, Role};
use serde_json::json;

use crate::{events, read, refusal};

#[test]
fn the_threshold_follows_the_scale() {
    let threshold = |header: &str, ratings: &[f32], copies| {
        let rows: String = (1..).zip(ratings).map(|(id, rating)| format!("{id},{id},{rating}\n")).collect();
        events(format!("{header}{}", rows.repeat(copies))).reading.min_rating.unwrap()
    };
    let named = "user,item,rating\n";
    assert_eq!(threshold(named, &[1.0, 3.0, 5.0], 1), 4.0);
    assert_eq!(threshold(named, &[0.5, 4.0], 50), 3.0);
    assert_eq!(threshold(named, &[0.5, 4.0], 1), 4.0, "two ratings do not show a scale");
    assert_eq!(threshold(named, &[2.0, 9.0], 50), 7.0);
    assert_eq!(threshold(named, &[20.0, 90.0], 50), 70.0);
    assert_eq!(threshold(named, &[1.0], 50), 0.5);
    assert_eq!(threshold(named, &[[5.0; 200].as_slice(), &[55.0]].concat(), 1), 4.0, "a typing error");
    assert!(threshold("", &[1.0, 3.0, 40.0], 50) < 1.0, "unnamed counts");
}

#[test]
fn counts_are_likes_and_returns_are_not() {
    assert_eq!(events("user,item,value,is_liked\nu,a,-1,true\nu,b,5,false\n").all("liked"), json!(["yes", "no"]));
    assert_eq!(events("user,item,plays\nu,a,1\nu,b,5\n").all("liked"), json!(["yes", "yes"]));
    assert_eq!(events("user,item,quantity\nu,a,1\nu,a,-1\n").all("liked"), json!(["yes", "no"]));
    assert_eq!(events("user,item,action\nu,a,Purchase\nu,a,Return\n").all("liked"), json!(["yes", "no"]));
}

#[test]
fn a_missing_user_falls_back_to_the_session() {
    let found = events("InvoiceNo,StockCode,CustomerID\n1,a,17850.0\n2,a,NA\n3,a,\n4,a,guest\n,a,NULL\n");
    assert_eq!(found.all("user"), json!(["17850", null, null, null]));
    assert_eq!(found.all("session"), json!(["1", "2", "3", "4"]));
    assert_eq!(found.skipped_lines(), [6]);
}

#[test]
fn many_anonymous_rows_do_not_refuse_a_file_but_many_bad_ones_do() {
    assert_eq!(events("user,item\n,a\n,b\nu,c\n").reading.skipped, 2);
    let message = refusal("user,item,time\nu,a,1700000000\nu,a,soon\nu,a,later\n");
    assert!(message.contains("2 of 3") && message.contains("line 3") && message.contains("soon"), "{message}");
}

#[test]
fn amazon_personalize_rows_give_slates_and_ratings() {
    let found = events(
        "USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE,IMPRESSION\nu,b,10,click,,a|b\nu,b,20,watch,0.1,\nu,b,30,rating,2,\n",
    );
    let slot =
        |item, position, outcome| json!({"item": item, "position": position, "outcome": outcome, "propensity": null});
    assert_eq!(found.entries[0]["shown"], json!([slot("a", 0, "skipped"), slot("b", 1, "clicked")]));
    assert_eq!(found.all("liked"), json!([null, "yes", "yes", "rated"]));
}

#[test]
fn a_bandit_log_needs_no_users() {
    let found = events(",item_id,position,click,propensity_score\n0,7,1,0,0.25\n1,8,3,1,0.5\n2,8,3,1,1.5\n");
    let first = json!([{"item": "7", "position": 0, "outcome": "skipped", "propensity": 0.25}]);
    let second = json!([{"item": "8", "position": 2, "outcome": "clicked", "propensity": 0.5}]);
    assert_eq!(found.all("shown"), json!([first, second]));
    assert_eq!(found.skipped_lines(), [4]);
}

#[test]
fn a_reference_is_an_item_only_for_actions_on_items() {
    let found = events("user_id,action_type,reference\nu,search for destination,Oslo\nu,clickout item,12\n");
    assert_eq!(found.all("item"), json!(["12"]));
    assert_eq!((found.reading.ignored, found.reading.skipped), (1, 0));
}

#[test]
fn unknown_or_rival_names_are_settled_by_an_option() {
    let (foreign, rivals) = ("wer,was\nanna,1\nbert,2\n", "user,movie_id,book_id\nu,1,2\n");
    assert!(refusal(foreign).contains("--column item=NAME"));
    assert!(refusal(rivals).contains("\"movie_id\" or \"book_id\""));

    let choose = |user: &str, item: &str| ReadOptions {
        columns: vec![(Role::User, user.into()), (Role::Item, item.into())],
        ..Default::default()
    };
    assert_eq!(read(Content::Events, foreign, &choose("Wer", "2")).unwrap().all("item"), json!(["1", "2"]));
    assert_eq!(read(Content::Events, rivals, &choose("user", "book_id")).unwrap().all("item"), json!(["2"]));
    assert!(read(Content::Events, rivals, &choose("user", "isbn")).err().unwrap().contains("item=isbn matches none"));
}

#[test]
fn a_third_unnamed_column_is_a_time_if_it_looks_like_one() {
    let found = events("1,2,1700000000\n");
    assert_eq!((found.all("value"), found.all("time")), (json!([null]), json!([1_700_000_000_000i64])));
}

#[test]
fn friends_are_directed_unless_mutual() {
    let friends = |mutual_friends| {
        read(Content::Friends, "1 2 0.5\n3 3 1\n", &ReadOptions { mutual_friends, ..Default::default() })
    };
    assert_eq!(friends(false).unwrap().entries, [json!({"user": "1", "friend": "2", "weight": 0.5})]);
    assert_eq!(friends(true).unwrap().all("friend"), json!(["2", "1"]));
}

#[test]
fn a_dislike_is_one_however_it_is_spelled() {
    for [yes, no] in [["t", "f"], ["Y", "N"], ["TRUE", "FALSE"]] {
        let found = events(format!("user,item,liked\n{}u,c,?\n", format!("u,a,{yes}\nu,b,{no}\n").repeat(10)));
        assert_eq!(json!([found.all("liked")[0], found.all("liked")[1]]), json!(["yes", "no"]));
        assert_eq!(found.skipped_lines(), [22]);
    }
    let types =
        events("user,item,type\nu,a,Remove from cart\nu,a,removeFromCart\nu,a,Thumbs Down\nu,a,not-interested\n");
    assert_eq!(types.all("liked"), json!(["no", "no", "no", "no"]));
}

#[test]
fn a_count_of_clicks_is_no_flag() {
    let found = events(format!("user,item,click\n{}u,b,3\n", "u,a,1\n".repeat(30)));
    assert_eq!((found.entries.len(), found.reading.skipped), (31, 0));
}

#[test]
fn an_invoices_rate_is_no_rating() {
    assert_eq!(events("Customer,Item,Qty,Rate\nu,a,1,2.5\nu,b,3,90\n").all("liked"), json!(["yes", "yes"]));
    assert_eq!(events("user,item,rate,plays\nu,a,2,9\n").all("liked"), json!(["rated"]));
}

#[test]
fn a_few_low_ratings_keep_a_larger_scales_threshold() {
    let threshold = |earlier| {
        let options = ReadOptions { earlier_min_rating: Some(earlier), ..Default::default() };
        read(Content::Events, "user,item,rating\nu,a,10\nu,b,20\n", &options).unwrap().reading.min_rating
    };
    assert_eq!([70.0, 4.0].map(threshold), [Some(70.0), Some(14.0)]);
}

#[test]
fn marks_that_keep_an_id_as_text_are_no_part_of_it_except_in_json() {
    let log = "user,item\n'007,'0042'\nb'7',b'tea'\n7,'Til Tuesday\n";
    assert_eq!(events(log).all("user"), json!(["007", "7", "7"]));
    assert_eq!(events(log).all("item"), json!(["0042", "tea", "'Til Tuesday"]));
    assert_eq!(events(r#"{"user": "'007", "item": "b'7'"}"#).all("user"), json!(["'007"]));
}

#[test]
fn a_reviewers_no_is_no_like_and_a_shops_may_be() {
    let reviews = events("app_id,helpful,is_recommended,user_id\n10,0,true,1\n11,2,false,1\n10,0,true,2\n");
    assert_eq!(reviews.all("liked"), json!(["yes", "no", "yes"]));
    let clicks = events("user,item,is_recommended\n1,10,true\n1,11,false\n2,10,true\n");
    assert_eq!(clicks.all("liked"), json!(["yes", "yes", "yes"]));
    assert!(clicks.reading.warnings[0].contains("--column liked=is_recommended"));
}
