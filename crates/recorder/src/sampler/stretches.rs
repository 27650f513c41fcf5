//! Finding the sample that stands for a stretch in the kernel which the ticks have missed.
//!
//! If the thread was in the same code before and after the stretch, that code gets all of it. Otherwise nothing tells
//! when the thread moved on, and only the stretch's end is placed.

/// This much of any stretch is taken to be where it ended.
pub const NEAR_NS: u64 = 50_000_000;

/// This many samples on each side of a stretch are compared. The nearest alone would not do, as code that loops
/// enters the kernel at several places.
const WITNESSES: usize = 4;

/// The program counter and the stack pointer with which a thread entered the kernel.
pub type Entry = (u64, u64);

/// The rest of a long stretch, which waits for a sample like those before it.
struct Held {
    nanoseconds: u64,
    before: [Entry; WITNESSES],
    samples_left: usize,
}

#[derive(Default)]
pub struct Stretches {
    /// Those of the last samples.
    recent: [Entry; WITNESSES],
    held: Option<Held>,
}

impl Stretches {
    /// Call it for each sample of the kernel, with the `stretch` that it ends. Returns what the sample gets.
    pub fn place(&mut self, entry: Entry, stretch: u64) -> u64 {
        let near = if self.recent.contains(&entry) { stretch } else { stretch.min(NEAR_NS) };
        if stretch > near {
            let held = self.held.get_or_insert(Held {
                nanoseconds: 0,
                before: self.recent,
                samples_left: WITNESSES,
            });
            held.nanoseconds = held.nanoseconds.saturating_add(stretch - near);
        }
        self.recent.rotate_right(1);
        self.recent[0] = entry;
        let confirmed = self.held.take_if(|held| held.before.contains(&entry));
        match &mut self.held {
            Some(held) if held.samples_left > 1 => held.samples_left -= 1,
            _ => self.held = None,
        }
        near.saturating_add(confirmed.map_or(0, |held| held.nanoseconds))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG: u64 = 10 * NEAR_NS;

    /// What each sample gets. A letter is a sample at that place, and `-` a long stretch before the next.
    fn placed(story: &str) -> Vec<u64> {
        let (mut stretches, mut stretch, mut amounts) = (Stretches::default(), 0, Vec::new());
        for letter in story.bytes() {
            if letter == b'-' {
                stretch = LONG;
            } else {
                amounts.push(stretches.place((letter.into(), 1), std::mem::take(&mut stretch)));
            }
        }
        amounts
    }

    #[test]
    fn code_that_ran_before_and_after_a_stretch_gets_it_even_if_the_nearest_samples_are_elsewhere() {
        assert_eq!(placed("a-aa"), [0, LONG, 0]);
        assert_eq!(placed("ab-aa"), [0, 0, LONG, 0]);
        assert_eq!(placed("ab-caa"), [0, 0, NEAR_NS, LONG - NEAR_NS, 0]);
        assert_eq!(placed("a-b-b"), [0, NEAR_NS, LONG]);
    }

    #[test]
    fn of_a_stretch_that_began_in_other_code_only_the_end_is_placed() {
        assert_eq!(placed("a-bbbba"), [0, NEAR_NS, 0, 0, 0, 0]);
        assert_eq!(placed("abbbb-a"), [0, 0, 0, 0, 0, NEAR_NS]);
    }
}
