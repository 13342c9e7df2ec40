//! The two blocks of weights, and pairs of values indexed by them.

use core::ops::{Index, IndexMut};

/// A block of weights.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Block {
    /// θ, the weights of the value function.
    Theta,
    /// y, the auxiliary weights.
    Y,
}

impl Block {
    /// θ, then y.
    pub const ALL: [Self; 2] = [Self::Theta, Self::Y];
}

/// One value for each [`Block`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
pub struct PerBlock<T> {
    /// The value for θ.
    pub theta: T,
    /// The value for y.
    pub y: T,
}

impl<T> PerBlock<T> {
    /// The same value for both blocks.
    #[inline(always)]
    pub fn splat(value: T) -> Self
    where
        T: Clone,
    {
        Self {
            theta: value.clone(),
            y: value,
        }
    }

    /// Calls `function` for θ, then for y.
    #[inline(always)]
    pub fn from_fn(mut function: impl FnMut(Block) -> T) -> Self {
        Self {
            theta: function(Block::Theta),
            y: function(Block::Y),
        }
    }

    /// Applies `function` to the value of θ, then to that of y.
    #[inline(always)]
    pub fn map<U>(self, mut function: impl FnMut(T) -> U) -> PerBlock<U> {
        PerBlock {
            theta: function(self.theta),
            y: function(self.y),
        }
    }
}

impl<T> Index<Block> for PerBlock<T> {
    type Output = T;
    #[inline(always)]
    fn index(&self, block: Block) -> &T {
        match block {
            Block::Theta => &self.theta,
            Block::Y => &self.y,
        }
    }
}

impl<T> IndexMut<Block> for PerBlock<T> {
    #[inline(always)]
    fn index_mut(&mut self, block: Block) -> &mut T {
        match block {
            Block::Theta => &mut self.theta,
            Block::Y => &mut self.y,
        }
    }
}
