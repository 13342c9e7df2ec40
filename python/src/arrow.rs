//! Importing a table through Arrow's PyCapsule interface. This is the project's only `unsafe` library code.

use arrow_array::ffi_stream::RecordBatchStreamReader;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::call::make_value_error;

/// The stream of `table`, which has the method `__arrow_c_stream__`.
#[allow(unsafe_code, reason = "Arrow's C interface hands over a raw pointer")]
pub fn import_stream(table: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = table
        .call_method0("__arrow_c_stream__")?
        .cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by the interface's specification, a capsule of this name holds a valid `ArrowArrayStream`, and `capsule`
    // keeps it alive. `from_raw` moves the stream out and marks the original as released.
    unsafe { RecordBatchStreamReader::from_raw(pointer.as_ptr().cast()) }.map_err(make_value_error)
}
