//! Tables whose rows have equal length.

pub struct Table<T> {
    elements: Vec<T>,
    row_length: usize,
}

impl<T> Table<T> {
    pub fn new(
        row_count: usize,
        row_length: usize,
        mut append_row: impl FnMut(usize, &mut Vec<T>),
    ) -> Self {
        let mut elements = Vec::with_capacity(row_count * row_length);
        (0..row_count).for_each(|row| append_row(row, &mut elements));
        assert_eq!(elements.len(), row_count * row_length);
        Self {
            elements,
            row_length,
        }
    }

    pub fn get_rows(&self) -> Rows<'_, T> {
        Rows::new(&self.elements, self.row_length)
    }
}

/// A borrowed table, which a loop keeps in registers.
#[derive(Clone, Copy)]
pub struct Rows<'a, T> {
    elements: &'a [T],
    row_length: u32,
}

impl<'a, T> Rows<'a, T> {
    #[inline(always)]
    pub fn new(elements: &'a [T], row_length: usize) -> Self {
        Self {
            elements,
            row_length: row_length.try_into().expect("row_length is below 2^32"),
        }
    }

    /// With such short factors the offset cannot overflow, which leaves one bounds check.
    #[inline(always)]
    pub fn get_row(self, index: u16) -> &'a [T] {
        let start = usize::from(index) * self.row_length as usize;
        &self.elements[start..start + self.row_length as usize]
    }
}
