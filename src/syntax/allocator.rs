//! tree-sitter makes and frees many small blocks, which mimalloc does faster than the C library.

#![allow(unsafe_code, reason = "tree-sitter takes its allocator as C functions")]

use std::ffi::c_void;

use libmimalloc_sys::{mi_calloc, mi_free, mi_malloc, mi_realloc};
use rustix::process::{Resource, getrlimit};

/// mimalloc aligns a smaller block less strictly than `malloc` does.
const LEAST_BYTES: usize = 16;

/// For a process that does little but parse. A daemon would only keep a second heap filled.
///
/// # Safety
///
/// Nothing has been parsed yet, and no other thread has started.
pub unsafe fn allocate_for_speed() {
    // mimalloc reserves a gigabyte of addresses, which `ulimit -v` counts as used.
    if getrlimit(Resource::As).current.is_some() {
        return;
    }
    // SAFETY: the four are one allocator's, align as `malloc` does, and never give null. The caller sees to the rest.
    unsafe { tree_sitter::set_allocator(Some(tree_sitter::Allocator { malloc, calloc, realloc, free: mi_free })) }
}

extern "C" fn malloc(size: usize) -> *mut c_void {
    // SAFETY: any size is allowed.
    present(unsafe { mi_malloc(size.max(LEAST_BYTES)) })
}

extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
    // SAFETY: any size is allowed.
    present(unsafe { mi_calloc(1, count.saturating_mul(size).max(LEAST_BYTES)) })
}

unsafe extern "C" fn realloc(block: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: tree-sitter passes null, or a block that these functions gave it.
    present(unsafe { mi_realloc(block, size.max(LEAST_BYTES)) })
}

/// It aborts, as tree-sitter's own allocator does. A panic would need memory.
fn present(block: *mut c_void) -> *mut c_void {
    if block.is_null() {
        eprintln!("reprove: out of memory while parsing");
        std::process::abort();
    }
    block
}
