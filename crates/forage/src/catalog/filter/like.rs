//! SQL's `LIKE`, as a regular expression, which matches in time linear in the text.

use regex::{Regex, RegexBuilder};

/// `%` matches any run of characters and `_` any one. A backslash makes the next character plain.
pub(super) fn compile(pattern: &str, ignores_case: bool) -> Result<Regex, String> {
    let (mut parts, mut letters) = (vec!["^".to_owned()], pattern.chars());
    let plain = |letter: char| regex::escape(letter.encode_utf8(&mut [0; 4]));
    while let Some(letter) = letters.next() {
        parts.push(match letter {
            '%' => ".*".to_owned(),
            '_' => ".".to_owned(),
            '\\' => plain(letters.next().unwrap_or('\\')),
            _ => plain(letter),
        });
    }
    parts.push("$".to_owned());
    parts.dedup_by(|next, last| next == ".*" && last == ".*");
    // Without its anchors a search can skip ahead to the plain text, and stop there.
    let start = if parts[1] == ".*" { 2 } else { 0 };
    let end = parts.len() - if parts[parts.len() - 2] == ".*" { 2 } else { 0 };
    let expression = parts.get(start..end).unwrap_or_default().concat();
    let built = RegexBuilder::new(&expression).case_insensitive(ignores_case).dot_matches_new_line(true).build();
    built.map_err(|_| "has a pattern after LIKE that is too large".to_owned())
}

#[cfg(test)]
mod tests {
    /// The definition, by trying every length for each `%`.
    fn is_like(text: &[char], pattern: &[char]) -> bool {
        match pattern {
            [] => text.is_empty(),
            ['%', rest @ ..] => (0..=text.len()).any(|taken| is_like(&text[taken..], rest)),
            ['_', rest @ ..] => !text.is_empty() && is_like(&text[1..], rest),
            ['\\', plain, rest @ ..] | [plain, rest @ ..] => text.first() == Some(plain) && is_like(&text[1..], rest),
        }
    }

    fn all_texts(letters: &str, longest: usize) -> Vec<Vec<char>> {
        let longer = |texts: &Vec<Vec<char>>| {
            Some(texts.iter().flat_map(|text| letters.chars().map(move |last| [text, &[last][..]].concat())).collect())
        };
        std::iter::successors(Some(vec![Vec::new()]), longer).take(longest + 1).flatten().collect()
    }

    #[test]
    fn every_short_pattern_matches_as_sql_defines() {
        let texts = all_texts("é.%\\\n", 3);
        for pattern in all_texts("é.%_\\", 4) {
            let compiled = super::compile(&String::from_iter(&pattern), false).unwrap();
            for text in &texts {
                assert_eq!(
                    compiled.is_match(&String::from_iter(text)),
                    is_like(text, &pattern),
                    "{text:?} {pattern:?}"
                );
            }
        }
    }
}
