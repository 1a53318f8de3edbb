use forage_data::{Content, ReadOptions};
use serde_json::json;

use crate::{Read, read};

fn items(text: &str) -> Read {
    read(Content::Items, text, &ReadOptions::default()).unwrap()
}

#[test]
fn fields_take_their_columns_type() {
    let found = items(
        "id,name,artist,style,price,zip,in_stock,embedding\n\
         01,1984,X,a|b,\"1,200.5\",0123,TRUE,\"[0.5, 1]\"\n\
         2,NA,Y,c,,4567,false,2|3\n",
    );
    let first = json!({"item": "01", "title": "1984", "artist": "X", "style": ["a", "b"], "price": 1200.5,
                       "zip": "0123", "in_stock": true, "embedding": [0.5, 1.0]});
    let second = json!({"item": "2", "title": "NA", "artist": "Y", "style": ["c"], "price": null,
                        "zip": "4567", "in_stock": false, "embedding": [2.0, 3.0]});
    assert_eq!(found.entries, [first, second]);
}

#[test]
fn a_columns_clear_numbers_decide_its_unclear_ones() {
    assert_eq!(items("id;price\na;1.234\nb;12,50 €\nc;(3)\n").all("price"), json!([1234, 12.5, -3]));
    assert_eq!(items("id;price\na;1,234\nb;$12.50\nc;1.234\n").all("price"), json!([1234, 12.5, 1.234]));
}

#[test]
fn without_a_header_the_first_text_is_the_title() {
    let found = items("1::\"Up\", Again: Part 2::Drama|Comedy\n2::Down::Drama\n");
    assert_eq!(found.all("title"), json!(["\"Up\", Again: Part 2", "Down"]));
    assert_eq!(found.all("tags"), json!([["Drama", "Comedy"], ["Drama"]]));
}

#[test]
fn json_keeps_its_lists() {
    let found = items(r#"{"sku": 7, "title": "Tea", "colours": ["red, dark"], "size": {"cm": 3}}"#);
    assert_eq!(found.entries, [json!({"item": "7", "title": "Tea", "colours": ["red, dark"], "size.cm": 3})]);
}

#[test]
fn lists_are_read_as_python_and_shops_write_them() {
    let python =
        items("id\tgenres\na\t['Science Fiction']\nb\t[\"Children's\", 'War, Cold']\nc\t['Film Noir' 'War']\n");
    assert_eq!(python.all("genres"), json!([["Science Fiction"], ["Children's", "War, Cold"], ["Film Noir", "War"]]));
    assert_eq!(items("id\ttags\na\t[1990, 'Rock', 7]\n").all("tags"), json!([["1990", "Rock", "7"]]));
    assert_eq!(items("id,tags\na,\"summer, sale\"\nb,new\n").all("tags"), json!([["summer", "sale"], ["new"]]));
}

#[test]
fn a_field_may_be_named_by_a_number() {
    assert_eq!(items("sku,name,2024\na,Tea,7\n").entries, [json!({"item": "a", "title": "Tea", "2024": 7})]);
    assert_eq!(items("category,sku,price\nBook,A1,9.99\nToy,A2,5\n").all("item"), json!(["A1", "A2"]));
    assert_eq!(items("item_id,0,1\n5,0.5,2\n").entries, [json!({"item": "5", "0": 0.5, "1": 2})]);
}

#[test]
fn an_object_is_known_by_its_item_and_says_nothing_of_keys_that_it_lacks() {
    let objects = [json!({"item": "a", "product_id": 9, "price": 3}), json!({"item": "b", "stock": 0, "sale": null})];
    assert_eq!(items(&format!("{}\n{}", objects[0], objects[1])).entries, objects);
}
