//! Which of a user's events in a file are stored already.

use forage_data::Step;

/// For each new event, the stored one that it repeats.
pub(super) type Matches = Vec<Option<usize>>;

/// Pairs equal keys one to one, so that three in the file and two in the store leave one to add.
pub(super) fn pair_up<K: Ord>(stored: impl Iterator<Item = K>, new: impl Iterator<Item = K>) -> Matches {
    let (mut stored, mut new): (Vec<_>, Vec<_>) = (stored.zip(0..).collect(), new.zip(0..).collect());
    stored.sort_unstable();
    new.sort_unstable();
    let mut matches = vec![None; new.len()];
    let mut stored = stored.into_iter().peekable();
    for (key, index) in new {
        while stored.next_if(|(other, _)| *other < key).is_some() {}
        matches[index] = stored.next_if(|(other, _)| *other == key).map(|(_, place)| place);
    }
    matches
}

/// How a user's events in a file without times could repeat the stored ones. Whether they do is decided for the whole
/// file, since one user's milk today looks just like their milk yesterday.
pub(super) struct Untimed {
    /// One to one, if either side holds all of the other: the same export, or a longer one. Otherwise the `run`.
    pub matches: Matches,
    /// How many of the first new events are the last stored ones, as in an export that starts before the last ended.
    pub run: usize,
}

impl Untimed {
    pub fn compare(stored: impl Iterator<Item = Step>, new: impl Iterator<Item = Step>) -> Self {
        // An event with a time never matches, and does not stand in the way.
        let (places, stored): (Vec<_>, Vec<_>) =
            stored.enumerate().filter(|(_, step)| step.time == 0).map(|(place, step)| (place, key(step))).unzip();
        let new: Vec<_> = new.map(key).collect();
        let run = longest_run(&stored, &new);
        let mut matches = pair_up(stored.iter(), new.iter());
        if matches.iter().flatten().count() < stored.len().min(new.len()) {
            matches = (0..new.len()).map(|index| (index < run).then(|| stored.len() - run + index)).collect();
        }
        Self { matches: matches.into_iter().map(|found| found.map(|index| places[index])).collect(), run }
    }
}

fn key(step: Step) -> (u32, u32, u16) {
    (step.item.0, step.session, step.kind.0)
}

/// The length of the longest end of `stored` that is also the start of `new`, by Knuth, Morris and Pratt's method.
fn longest_run<K: PartialEq>(stored: &[K], new: &[K]) -> usize {
    let extend = |borders: &[usize], mut length: usize, next: &K| loop {
        if new.get(length) == Some(next) {
            break length + 1;
        } else if length == 0 {
            break 0;
        }
        length = borders[length - 1];
    };
    let mut borders = vec![0; new.len()];
    for index in 1..new.len() {
        borders[index] = extend(&borders, borders[index - 1], &new[index]);
    }
    stored.iter().fold(0, |length, next| extend(&borders, length, next))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;

    proptest::proptest! {
        #[test]
        fn longest_run_is_what_trying_every_length_finds(stored in vec(0..2u8, 0..12), new in vec(0..2u8, 0..12)) {
            let plain = (0..=new.len()).rfind(|&length| stored.ends_with(&new[..length]));
            assert_eq!(Some(super::longest_run(&stored, &new)), plain);
        }
    }
}
