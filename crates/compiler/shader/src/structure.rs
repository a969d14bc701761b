//! The structurizer: arranges a reducible function's blocks as nested statements, each block once.
//!
//! ```text
//! a: branch p, b, c          run a
//! b: branch q, c, d          if p { run b; if q { head for c } else { head for d } } else { head for c }
//! c: jump d            =>    if heading for c { run c }
//! d: return                  run d
//! ```
//!
//! Control only ever falls out of the end of a statement, with the block that it is heading for in a variable. A block
//! is placed in the innermost sequence that holds all the edges to it. If control can reach that place while heading
//! elsewhere, the block is guarded by a test of the variable. So work-items reconverge as early as they can, and no
//! barrier is copied.

use std::collections::{BTreeMap, BTreeSet};

use weft_ir::cfg::{Cfg, Dominators, Loop, Loops};
use weft_ir::{Block, Function, Terminator, Value};

use crate::Translation;

/// A sequence nested deeper than this leaves its blocks to an outer one, since drivers limit the depth.
const DEPTH_LIMIT: u32 = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    /// Runs a block and passes its edges' arguments. A switch also says where control is heading.
    Run(Block),
    /// Says where control is heading: to a block, or out of the function.
    HeadFor(Option<Block>),
    If(Value, [Vec<Statement>; 2]),
    /// Runs the statements if control is heading for this block.
    Guard(Block, Vec<Statement>),
    /// Repeats the statements while control is heading for the header.
    Loop {
        header: Block,
        body: Vec<Statement>,
        /// A condition that tells the same, and the truth for which the loop goes on.
        test: Option<(Value, bool)>,
    },
}

/// The places that control may be heading for, by position, with the number of blocks that lead to each.
type Pending = BTreeMap<u32, usize>;

/// The position of the end of the function.
const OUT: u32 = u32::MAX;

pub fn structure(translation: &mut Translation) -> Result<(), String> {
    for (id, function) in &translation.module.functions {
        let structurizer = Structurizer::new(function);
        if !structurizer.loops.reducible {
            return Err(format!("'{}' has a loop with several entries", function.name));
        }
        structurizer.sequence(Function::ENTRY, None, 0, &mut translation.statements[id]);
    }
    Ok(())
}

/// Every block must run once, in its own loop, and after all that lead to it other than by a back edge.
pub fn verify(function: &Function, statements: &[Statement]) -> Result<(), String> {
    let Structurizer { cfg, loops, .. } = Structurizer::new(function);
    let mut found = Vec::new();
    list_blocks(statements, None, &mut found);
    let mut placed = BTreeSet::new();
    for (block, around) in found {
        let is_forward = |from: &&Block| cfg.position(**from) < cfg.position(block);
        let is_in_order = cfg.predecessors[block].iter().filter(is_forward).all(|from| placed.contains(from));
        let is_in_its_loop = around == loops.of(block).map(|own| loops.loops[own].header);
        if !is_in_order || !is_in_its_loop || !placed.insert(block) {
            return Err(format!("{block} is out of place"));
        }
    }
    let missing = cfg.order.iter().find(|block| !placed.contains(block));
    missing.map_or(Ok(()), |block| Err(format!("{block} is never run")))
}

struct Structurizer<'a> {
    function: &'a Function,
    cfg: Cfg,
    loops: Loops,
}

fn merge(pending: &mut Pending, more: Pending) {
    more.into_iter().for_each(|(position, count)| *pending.entry(position).or_default() += count);
}

/// Each block that these statements run, in order, with the header of the innermost loop around it.
fn list_blocks(statements: &[Statement], around: Option<Block>, found: &mut Vec<(Block, Option<Block>)>) {
    for statement in statements {
        match statement {
            Statement::Run(block) => found.push((*block, around)),
            Statement::HeadFor(_) => {}
            Statement::If(_, arms) => arms.iter().for_each(|arm| list_blocks(arm, around, found)),
            Statement::Guard(_, body) => list_blocks(body, around, found),
            Statement::Loop { header, body, .. } => list_blocks(body, Some(*header), found),
        }
    }
}

impl<'a> Structurizer<'a> {
    fn new(function: &'a Function) -> Self {
        let cfg = Cfg::new(function);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        Self { function, cfg, loops }
    }

    /// Whether a block belongs directly in this loop, and `count` is all the forward edges to it.
    fn is_ready(&self, position: u32, count: usize, within: Option<Loop>) -> bool {
        let Some(&block) = self.cfg.order.get(position as usize) else { return false };
        // A header stands for its whole loop, which belongs in the loop around it.
        let belongs_in = match self.loops.headed_by(block) {
            Some(headed) => self.loops.loops[headed].parent,
            None => self.loops.of(block),
        };
        let forward = self.cfg.predecessors[block].iter().filter(|&&from| self.cfg.position(from) < position);
        belongs_in == within && forward.count() == count
    }

    /// Places `first`, and then every block that becomes ready.
    fn sequence(&self, first: Block, within: Option<Loop>, depth: u32, out: &mut Vec<Statement>) -> Pending {
        let mut pending = self.place(first, within, depth, out);
        let is_loop_body = within.is_some_and(|this| self.loops.loops[this].header == first);
        if depth >= DEPTH_LIMIT && !is_loop_body {
            return pending;
        }
        while let Some((&position, _)) = pending.iter().find(|&(&at, &count)| self.is_ready(at, count, within)) {
            pending.remove(&position);
            let block = self.cfg.order[position as usize];
            if pending.is_empty() {
                out.pop_if(|last| matches!(last, Statement::HeadFor(_)));
                pending = self.place(block, within, depth, out);
            } else {
                let mut guarded = Vec::new();
                merge(&mut pending, self.sequence(block, within, depth + 1, &mut guarded));
                out.push(Statement::Guard(block, guarded));
            }
        }
        pending
    }

    /// Places a block, or the whole loop that it is the header of.
    fn place(&self, block: Block, within: Option<Loop>, depth: u32, out: &mut Vec<Statement>) -> Pending {
        if let Some(this) = self.loops.headed_by(block).filter(|&this| Some(this) != within) {
            let mut body = Vec::new();
            let mut pending = self.sequence(block, Some(this), depth + 1, &mut body);
            let test = match body.last() {
                Some(Statement::If(condition, arms)) if pending.values().sum::<usize>() == 2 => {
                    let goes_on = |arm: &Vec<Statement>| arm[..] == [Statement::HeadFor(Some(block))];
                    arms.iter().position(goes_on).map(|arm| (*condition, arm == 0))
                }
                _ => None,
            };
            pending.remove(&self.cfg.position(block));
            out.push(Statement::Loop { header: block, body, test });
            return pending;
        }
        out.push(Statement::Run(block));
        let mut pending: Pending =
            self.cfg.successors[block].iter().map(|&next| (self.cfg.position(next), 1)).collect();
        match &self.function.blocks[block].terminator {
            Terminator::Return(_) | Terminator::Unreachable => {
                out.push(Statement::HeadFor(None));
                pending.insert(OUT, 1);
            }
            Terminator::Branch(condition, edges) if pending.len() == 2 => {
                let arms = edges.each_ref().map(|edge| {
                    let position = self.cfg.position(edge.block);
                    let mut arm = Vec::new();
                    if depth < DEPTH_LIMIT && self.is_ready(position, 1, within) {
                        pending.remove(&position);
                        merge(&mut pending, self.sequence(edge.block, within, depth + 1, &mut arm));
                    } else {
                        arm.push(Statement::HeadFor(Some(edge.block)));
                    }
                    arm
                });
                out.push(Statement::If(*condition, arms));
            }
            Terminator::Jump(edge) | Terminator::Branch(_, [edge, _]) => out.push(Statement::HeadFor(Some(edge.block))),
            Terminator::Switch { .. } => {}
        }
        pending
    }
}
