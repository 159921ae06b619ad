//! tree-sitter makes and frees many small blocks, which mimalloc does faster than the C library.

#![allow(unsafe_code, reason = "tree-sitter takes its allocator as C functions")]

use std::ffi::c_void;

use libmimalloc_sys::{mi_calloc, mi_free, mi_malloc, mi_realloc};

/// For a process that does little but parse. A daemon would keep a second heap for it, and gain nothing.
///
/// # Safety
///
/// Nothing has been parsed yet, and no other thread has started.
pub unsafe fn allocate_for_speed() {
    // SAFETY: the four are one allocator's, align as `malloc` does, and never give null. The caller sees to the rest.
    unsafe { tree_sitter::set_allocator(Some(tree_sitter::Allocator { malloc, calloc, realloc, free: mi_free })) }
}

extern "C" fn malloc(size: usize) -> *mut c_void {
    // SAFETY: any size is allowed.
    present(unsafe { mi_malloc(size) })
}

extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: any count and size are allowed.
    present(unsafe { mi_calloc(count, size) })
}

unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: tree-sitter passes null, or a block that these functions gave it.
    present(unsafe { mi_realloc(block, size) })
}

/// A panic cannot leave a C function, so this aborts, as tree-sitter's own allocator does.
fn present(block: *mut c_void) -> *mut c_void {
    assert!(!block.is_null(), "out of memory while parsing");
    block
}
