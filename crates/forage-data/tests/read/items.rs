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
