//! The tiles of a lane of bars. Only those too heavy to scan are kept, and those compressed, so the
//! index takes a fraction of a byte for each span.

use std::ops::Range;

use foldhash::HashMap;
use perfloom_model::Nanos;

use super::bars::Bars;
use super::run::Run;
use super::tile::{SCAN_LIMIT, Tile, TileKey};
use super::{BarSource, ROWS_PER_BAND};

pub struct Pyramid {
    pub source: Box<dyn BarSource>,
    /// By key and band.
    kept: HashMap<(TileKey, u32), Box<[u8]>>,
}

impl Pyramid {
    pub fn new(run: &Run, source: impl BarSource + 'static) -> Self {
        let mut pyramid = Self { source: Box::new(source), kept: HashMap::default() };
        pyramid.keep_if_heavy(run, run.root());
        pyramid
    }

    fn keep_if_heavy(&mut self, run: &Run, key: TileKey) -> Option<Bars> {
        let halves =
            key.halves().filter(|_| self.source.weight(run, &key.window(), SCAN_LIMIT) > SCAN_LIMIT)?;
        let mut bars = Bars::new(key, false);
        // A bar that crosses the middle comes with both halves.
        for (half, from) in halves.into_iter().zip([Nanos::MIN, halves[1].edge(0)]) {
            match self.keep_if_heavy(run, half) {
                Some(finer) => bars.absorb(finer, from),
                None => self.source.scan(run, &half.window(), &mut |bar| {
                    if bar.start >= from {
                        bars.push(bar);
                    }
                }),
            }
        }
        for band in 0..self.source.rows(run).div_ceil(ROWS_PER_BAND) {
            if let Ok(packed) = zstd::bulk::compress(&bars.tile(run, &*self.source, band).json, 1) {
                self.kept.insert((key, band), packed.as_slice().into());
            }
        }
        Some(bars)
    }

    /// The tiles of some bands, from one scan. One with up to `exact_limit` bars has them all.
    pub fn tiles(&self, run: &Run, key: TileKey, bands: Range<u32>, exact_limit: usize) -> Vec<Tile> {
        let kept = |band| {
            Some(Tile { json: zstd::decode_all(&**self.kept.get(&(key, band))?).ok()?, is_exact: false })
        };
        if let Some(tiles) = bands.clone().map(kept).collect() {
            return tiles;
        }
        let window = key.window();
        let mut bars = Bars::new(key, self.source.weight(run, &window, exact_limit) <= exact_limit);
        self.source.scan(run, &window, &mut |bar| {
            if bands.contains(&(bar.row / ROWS_PER_BAND)) {
                bars.push(bar);
            }
        });
        bands.map(|band| bars.tile(run, &*self.source, band)).collect()
    }
}
