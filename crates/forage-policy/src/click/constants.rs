//! Every number of the default policy that is chosen and not learned.
//!
//! They were chosen in `likes` on MovieLens-1M, `matrix` on KuaiRec, `ratings` on Jester, `calendar` on Online Retail,
//! `newcomers` on Last.fm and the new items of Amazon Beauty. `bench/run explore` reports the other worlds too, and
//! `bench/run ablate` what each part earns. Limits that only bound time or memory stand beside the code that they bound.

// Exploring.

/// The share of a slate's expected clicks that may be spent on learning, unless the user says otherwise.
pub const DEFAULT_EXPLORE: f32 = 0.2;
/// The UCB of an item's bias, in standard deviations, in a shop without traffic.
pub(super) const ITEM_OPTIMISM: f32 = 0.7;
/// It gains this many more as the log of the traffic grows by one, since a find then serves more users...
pub(super) const OPTIMISM_GROWTH: f32 = 0.6;
/// ...from about this many trials an item on.
pub(super) const GROWTH_TRIALS: f32 = 40.0;
/// How many times its prior odds an item without likes is hoped to have...
pub(super) const HEAD_START: f32 = 2.5;
/// ...and by how many standard deviations such items are hoped to beat [`UNLIKED`].
pub(super) const UNLIKED_OPTIMISM: f32 = 1.4;
/// An item without clicks is credited with this many times the mean gain from users' factors...
pub(super) const GAIN_CREDIT: f32 = 2.0;
/// ...and with half of that at this many.
pub(super) const FACTOR_CLICKS: f32 = 4.0;
/// The UCB of what a user's factors add. It is lower, because what is learned there serves one user.
pub(super) const USER_OPTIMISM: f32 = 0.3;
/// The share of `explore` that pays for the random swap.
pub(super) const SWAP_BUDGET: f32 = 0.05;
/// Times `explore`, the most slates that have a swap.
pub(super) const SWAP_SHARE: f32 = 0.5;
/// Times `explore`, the chance of showing simply the likeliest items. That costs no clicks, and makes the cost of
/// exploring far easier to estimate than swaps alone would.
pub(super) const PLAIN_SHARE: f32 = 0.25;

// Item biases.

/// The gamma shape of an item that nothing is known about. Below 1, most items are poor and a few are very good.
pub(super) const LEAST_SHAPE: f32 = 0.35;
/// Each like in the log adds 1 to that shape, up to this. Likes that were not trials say only so much about a CTR.
pub(super) const MOST_SHAPE: f32 = 20.0;
/// How long evidence may last, in trials per item of the catalogue. Each is tracked, and the one that has lately
/// predicted best is used. Traffic is the clock, because it bounds what relearning costs any shop.
pub(super) const LIFETIMES: [f32; 5] = [65536.0, 8192.0, 1024.0, 256.0, 64.0];
/// The lifetimes are compared over about this many of the latest trials...
pub(super) const JUDGED_TRIALS: f32 = 50_000.0;
/// ...and a shorter one must lead by this much log-likelihood, since forgetting means exploring again.
pub(super) const LIFETIME_MARGIN: f32 = 30.0;
/// The variance of the effect of a kind of item, until trials have measured it.
pub(super) const KIND_VARIANCE: f32 = 0.25;

// The regression. Each pair is a weight's prior mean and variance. With these means the ranking is the sequence
// model's own, times each item's like rate where the log has dislikes.

/// The overall level of CTRs, which no log of likes can tell.
pub(super) const LEVEL: (f32, f32) = (0.0, 9.0);
pub(super) const POPULARITY: (f32, f32) = (1.0, 0.3);
pub(super) const APPROVAL: (f32, f32) = (1.0, 1.0);
pub(super) const SEQUENCE: (f32, f32) = (1.0, 0.3);
pub(super) const FACTORS: (f32, f32) = (1.0, 0.03);
pub(super) const PEERS: (f32, f32) = (0.85, 0.03);
pub(super) const SKIPPED: (f32, f32) = (-0.5, 0.5);
/// Having no likes.
pub(super) const UNLIKED: (f32, f32) = (-0.7, 0.5);
/// Having been clicked by this user before, a first visit, and each placement.
pub(super) const UNKNOWN_EFFECT: (f32, f32) = (0.0, 0.5);
/// The standard deviation of the power by which attention falls with the position...
pub(super) const POSITION_POWER: f32 = 0.3;
/// ...and each step down the slate, beside that.
pub(super) const POSITION_STEP: (f32, f32) = (0.0, 0.0005);
/// An item with this many clicks tells half as much about positions as one whose bias is certain.
pub(super) const KNOWN_CLICKS: f32 = 5.0;
/// What all trials share.
pub(super) const INTERCEPT: (f32, f32) = (0.0, 0.1);
/// The share of its prior variance that a weight regains with each trial.
pub(super) const DRIFT: f32 = 1e-6;
/// Each knot of the calibration starts with the first of these many clicks, and remembers about the second.
pub(super) const CALIBRATION_CLICKS: (f32, f32) = (3.0, 50.0);

// Item factors.

/// The variance of each coordinate of an item about its anchor, and how many measured coordinates that guess is worth.
pub(super) const FACTOR_VARIANCE: (f32, f32) = (0.12, 900.0);
/// An answer tells less about its user by this many times the variance of the item's bias, whose factors are as unsure.
pub(super) const ITEM_NOISE: f32 = 2.0;
/// Anchors are shortened, because the sequence model and friends already tell some of what they do.
pub(super) const ANCHOR_SCALE: f32 = 0.7;
/// An anchor is shrunk as if this many more users had liked the item at random.
pub(super) const ANCHOR_LIKES: f32 = 10.0;
/// What a rating in the log weighs against a trial.
pub(super) const RATING_WEIGHT: f32 = 0.3;
/// What counts of likes, and the sequence model, are worth in a log whose users rated much of the catalogue. There
/// they mostly tell what users were given to rate.
pub(super) const UNCHOSEN_WEIGHT: f32 = 0.05;

// Friends.

/// How often a friend who shares the user's taste likes an item because the user does.
pub(super) const AGREEMENT: f32 = 0.05;
/// The odds that a newcomer's next like is found among their friends', for each fully trusted friend...
pub(super) const ODDS_A_FRIEND: f32 = 10.0;
/// ...up to this many.
pub(super) const MOST_EFFECTIVE_FRIENDS: f32 = 3.0;
/// Those odds have halved at this many likes of the user's own, and then fall with their square.
pub(super) const FRIENDS_FADE: f32 = 8.0;
/// The share of the friends' weight that goes to the very items that they liked. The rest goes to similar items.
pub(super) const LITERAL_SHARE: f32 = 0.4;

// Segments.

/// The values of κ that are tried for each attribute. A segment's own likes of an item outweigh everybody's from κ on.
pub(super) const SEGMENT_SHRINKAGES: [f32; 6] = [0.25, 1.0, 4.0, 12.0, 40.0, 150.0];
/// One user's likes together count as at most this many.
pub(super) const SEGMENT_LIKES: f32 = 50.0;
/// A user's segments have lost half of their weight at this many likes of the user's own.
pub(super) const SEGMENT_FADE: f32 = 2.0;
/// How much likelier an item is if one of its fields has a value of the user's, until the log has measured that.
pub(super) const INTEREST_LIFT: f32 = 10.0;
