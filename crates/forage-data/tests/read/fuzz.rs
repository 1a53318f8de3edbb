//! Good files, damaged at random. `PROPTEST_CASES` sets how many.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::*;

const FILES: [&str; 9] = [
    "user,item,time,rating\nann,\"a,\"\"b\",2024-01-02 03:04:05+01:00,4.5\nbo,c,1700000000,3\n",
    "Orders, May\n\nCustomer;Artikel;Datum;Quantity\n1;x;31.01.2024 9:05;1.234,5\n2;y;1.2.24 10:00;-2\n",
    "user_id\titem_id\tdate\ttime\n1\t2\tJan 5, 2024\t3:04 PM\n1\t3\t5 March 2024\t11:59 am\n",
    "1::10::5::978300760\n1::11::3::978300761\n",
    "7:\n1,3,2005-09-06\n2,5,2005-05-13\n8:\n1,4,2005-10-19\n",
    "user,impressions,clicked,position,propensity\nu,a|b|c,b,1,0.5\nv,\"[1, 2]\",[2],2,1e-3\n",
    "{\"user\": 1, \"item\": \"é\", \"time\": \"2024-01-02T03:04:05.678Z\"}\n{\"user\": 2, \"item\": {\"id\": [3]}}\n",
    "[{\"id\": 1, \"title\": \"Tea\", \"tags\": [\"a\", \"b\"], \"price\": \"$1,200.50\"},\n {\"id\": 2, \"title\": null}]",
    "user friend weight\n1 2 0.5\n2 3 1\n",
];
const PIECES: [&str; 24] = [
    "\"",
    ",",
    ";",
    "\t",
    "\n",
    "\r",
    " ",
    ":",
    "::",
    "|",
    "[",
    "]",
    "{",
    "}",
    "\\",
    "-",
    ".",
    "/",
    "\0",
    "é",
    "\u{feff}",
    "0",
    "99999999999999999999",
    "1e999",
];

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_is_read_or_refused_and_no_row_goes_uncounted(
        file in select(&FILES[..]),
        edits in vec((any::<Index>(), 0..4_usize, select(&PIECES[..]), any::<Option<u8>>()), 1..6),
    ) {
        let mut bytes = file.as_bytes().to_vec();
        for (at, removed, piece, byte) in edits {
            let at = at.index(bytes.len());
            let piece = byte.filter(|_| removed == 3).map_or(piece.as_bytes().to_vec(), |byte| vec![byte]);
            bytes.splice(at..bytes.len().min(at + removed), piece);
        }
        for content in [Content::Events, Content::Items, Content::Friends] {
            match read(content, &bytes, &ReadOptions::default()) {
                Ok(Read { entries, reading }) => {
                    let used = reading.rows.checked_sub(reading.skipped + reading.ignored);
                    prop_assert!(used.is_some_and(|used| entries.len() as u64 >= used), "{content:?}: {reading:?}");
                }
                Err(message) => prop_assert!(!message.is_empty()),
            }
        }
    }
}
