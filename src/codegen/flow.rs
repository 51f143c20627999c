//! The analyses of a function's control flow, which its IR and its machine IR share.

use crate::analysis::{Cfg, Frequencies, Loops};
use crate::ir::Function;

pub struct Flow {
    pub cfg: Cfg,
    pub loops: Loops,
    pub frequencies: Frequencies,
}

impl Flow {
    pub fn of(function: &Function) -> Flow {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg);
        let frequencies = Frequencies::new(function, &cfg, &loops);
        Flow { cfg, loops, frequencies }
    }
}
