//! The routes that one thread has found, so that only its first call from each binary asks the loader.

use arrayvec::ArrayVec;

use super::runtime::{Route, Wanted, find_route};
use crate::loaded::unloadings;
use crate::system::keeping_errno;

const MOST_ROUTES: usize = 256;

struct KnownRoute {
    function: u8,
    route: Route,
}

/// All zeros are a thread's first routes, which are none.
pub struct Routes {
    known: ArrayVec<KnownRoute, MOST_ROUTES>,
    /// For each function, the position of the route that it took last.
    latest: [u8; 256],
    unloadings: u64,
}

impl Routes {
    /// `function` is the number of `wanted`.
    #[inline]
    pub fn get(&mut self, function: u8, wanted: &Wanted, caller: usize, may_lock_loader: bool) -> Route {
        match self.known.get(usize::from(self.latest[usize::from(function)])) {
            Some(latest) if latest.serves(function, caller) && self.unloadings == unloadings() => {
                latest.route.clone()
            }
            _ => self.search(function, wanted, caller, may_lock_loader),
        }
    }

    #[inline(never)]
    fn search(&mut self, function: u8, wanted: &Wanted, caller: usize, may_lock_loader: bool) -> Route {
        let now = unloadings();
        if std::mem::replace(&mut self.unloadings, now) != now || self.known.is_full() {
            self.known.clear();
        }
        if let Some(position) = self.known.iter().position(|known| known.serves(function, caller)) {
            self.latest[usize::from(function)] = position as u8;
            return self.known[position].route.clone();
        }
        let route = keeping_errno(|| find_route(*wanted, caller, may_lock_loader));
        // A runtime that is missing now may be loaded later.
        if route.target.function != 0 {
            self.latest[usize::from(function)] = self.known.len() as u8;
            self.known.push(KnownRoute { function, route: route.clone() });
        }
        route
    }
}

impl KnownRoute {
    #[inline]
    fn serves(&self, function: u8, caller: usize) -> bool {
        self.function == function && self.route.callers.contains(&caller)
    }
}
