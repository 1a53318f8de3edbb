//! How often web pages may call.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;

use super::BrowserAccess;
use crate::problem::{Answer, Problem};

/// Requests are counted over this many seconds, so a page's burst of them passes.
const WINDOW_SECONDS: u32 = 10;

/// Counts requests in fixed windows.
#[derive(Default)]
pub(crate) struct Limiter(Mutex<Window>);

#[derive(Default)]
struct Window {
    end: Option<Instant>,
    total: u32,
    /// Only a request that is admitted adds an address, so the total rate bounds this.
    by_address: HashMap<Option<IpAddr>, u32>,
}

impl Limiter {
    pub fn admit(&self, access: &BrowserAccess, headers: &HeaderMap) -> Answer<()> {
        let refusal = || Problem::new(StatusCode::TOO_MANY_REQUESTS, "there are too many requests; try again shortly");
        self.0.lock().count(access, visitor(headers, access.proxies), Instant::now()).then_some(()).ok_or_else(refusal)
    }
}

impl Window {
    /// A request that is refused is not counted, so one address cannot use up what the others share.
    fn count(&mut self, access: &BrowserAccess, address: Option<IpAddr>, now: Instant) -> bool {
        if self.end.is_none_or(|end| now >= end) {
            *self = Self { end: Some(now + Duration::from_secs(WINDOW_SECONDS.into())), ..Self::default() };
        }
        if self.total >= access.total_rate.saturating_mul(WINDOW_SECONDS) {
            return false;
        }
        let own = self.by_address.entry(address).or_default();
        let has_room = *own < access.rate.saturating_mul(WINDOW_SECONDS);
        *own += u32::from(has_room);
        self.total += u32::from(has_room);
        has_room
    }
}

/// The address that the outermost proxy saw. Any before it in the header are the sender's own claims.
fn visitor(headers: &HeaderMap, proxies: usize) -> Option<IpAddr> {
    let hops = headers.get_all("x-forwarded-for").iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    let hop = std::str::from_utf8(hops.rev().nth(proxies.checked_sub(1)?)?).ok()?.trim();
    let address = hop.parse().or_else(|_| hop.parse().map(|socket: SocketAddr| socket.ip())).ok()?;
    Some(match address.to_canonical() {
        // One subscriber has a whole /64.
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_has_its_share_of_a_total_that_comes_back() {
        let access = BrowserAccess { rate: 1, total_rate: 2, ..BrowserAccess::default() };
        let (mut window, start) = (Window::default(), Instant::now());
        let mut admitted = |host: u8, seconds| {
            let (address, now) = (Some([192, 0, 2, host].into()), start + Duration::from_secs(seconds));
            (0..50).filter(|_| window.count(&access, address, now)).count()
        };
        assert_eq!([admitted(1, 0), admitted(2, 1), admitted(3, 9), admitted(3, 10)], [10, 10, 0, 10]);
    }
}
