//! Draws a digit and has examples/digits/digits.onnx read it, through the C API.
//!
//!     rustc --edition 2021 read_digit.rs $(pkg-config --libs-only-L ulna-c)

use std::error::Error;
use std::ffi::{CStr, CString};
use std::mem::{size_of_val, MaybeUninit};
use std::os::raw::{c_char, c_void};
use std::{env, process, ptr, slice};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Pointer = *mut c_void;

const SIZE: usize = 28;
const ULNA_TYPE_FLOAT32: i32 = 10;

#[repr(C)]
struct UlnaTensorView {
    name: *const c_char,
    element_type: i32,
    rank: i32,
    shape: *const i64,
    data: *const c_void,
    byte_size: usize,
}

// The part of <ulna/ulna.h> that is used here. bindgen can write all of it.
#[link(name = "ulna-c")]
extern "C" {
    fn ulna_error_message(error: Pointer) -> *const c_char;
    fn ulna_error_free(error: Pointer);
    fn ulna_runtime_create(options: Pointer, runtime: *mut Pointer) -> Pointer;
    fn ulna_runtime_free(runtime: Pointer);
    fn ulna_model_from_file(path: *const c_char, options: Pointer, model: *mut Pointer) -> Pointer;
    fn ulna_model_free(model: Pointer);
    fn ulna_session_create(
        runtime: Pointer,
        model: Pointer,
        options: Pointer,
        session: *mut Pointer,
    ) -> Pointer;
    fn ulna_session_free(session: Pointer);
    fn ulna_session_run(
        session: Pointer,
        inputs: *const UlnaTensorView,
        input_count: usize,
        options: Pointer,
        results: *mut Pointer,
    ) -> Pointer;
    fn ulna_results_get(results: Pointer, index: usize, tensor: *mut UlnaTensorView) -> Pointer;
    fn ulna_results_free(results: Pointer);
}

const DEFAULTS: Pointer = ptr::null_mut();

/// A handle, and the function that frees it.
struct Owned(Pointer, unsafe extern "C" fn(Pointer));

impl Drop for Owned {
    fn drop(&mut self) {
        unsafe { (self.1)(self.0) }
    }
}

/// Calls a function of Ulna's, which returns an error and writes its result.
unsafe fn call<T>(function: impl FnOnce(*mut T) -> Pointer) -> Result<T> {
    let mut result = MaybeUninit::uninit();
    let error = Owned(function(result.as_mut_ptr()), ulna_error_free);
    if error.0.is_null() {
        return Ok(result.assume_init());
    }
    let message = CStr::from_ptr(ulna_error_message(error.0));
    Err(message.to_string_lossy().into())
}

struct Session(Owned);

impl Session {
    fn load(path: &str) -> Result<Self> {
        let path = CString::new(path)?;
        unsafe {
            let runtime = call(|out| ulna_runtime_create(DEFAULTS, out))?;
            let runtime = Owned(runtime, ulna_runtime_free);
            let model = call(|out| ulna_model_from_file(path.as_ptr(), DEFAULTS, out))?;
            let model = Owned(model, ulna_model_free);
            let session = call(|out| ulna_session_create(runtime.0, model.0, DEFAULTS, out))?;
            Ok(Self(Owned(session, ulna_session_free)))
        }
    }

    /// The first output of a model with one input, all in float32.
    fn run(&self, name: &str, shape: &[i64], values: &[f32]) -> Result<Vec<f32>> {
        let name = CString::new(name)?;
        let input = UlnaTensorView {
            name: name.as_ptr(),
            element_type: ULNA_TYPE_FLOAT32,
            rank: shape.len().try_into()?,
            shape: shape.as_ptr(),
            data: values.as_ptr().cast(),
            byte_size: size_of_val(values),
        };
        unsafe {
            let results = call(|out| ulna_session_run(self.0 .0, &input, 1, DEFAULTS, out))?;
            let results = Owned(results, ulna_results_free);
            let output = call(|out| ulna_results_get(results.0, 0, out))?;
            if output.element_type != ULNA_TYPE_FLOAT32 {
                return Err("the output is not float32".into());
            }
            Ok(slice::from_raw_parts(output.data.cast(), output.byte_size / 4).to_vec())
        }
    }
}

/// A bar along the top, and a slanting stroke down from its right end.
fn draw_seven() -> Vec<f32> {
    let mut pixels = vec![0.0; SIZE * SIZE];
    for y in 5..24 {
        let right = 23 - y / 2;
        let left = if y < 8 { 7 } else { right - 3 };
        pixels[y * SIZE + left..y * SIZE + right].fill(1.0);
    }
    pixels
}

fn read_digit() -> Result<()> {
    let usage = "usage: read_digit examples/digits/digits.onnx";
    let session = Session::load(&env::args().nth(1).ok_or(usage)?)?;
    let scores = session.run("image", &[1, 1, SIZE as i64, SIZE as i64], &draw_seven())?;
    let best = (0..scores.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    let best = best.ok_or("the output is empty")?;
    println!("{} ({:.2})", best, scores[best]);
    Ok(())
}

fn main() {
    if let Err(error) = read_digit() {
        eprintln!("{error}");
        process::exit(1);
    }
}
