//! PNG and JPEG files as rows of grey pixels.

use std::path::Path;

use image::imageops::{FilterType, resize};
use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageError, ImageReader, Luma};
use protocol::model::Picture;

use crate::error::{Error, Result, Within, require};

/// The most pixels in an image, and in the half-scaled copy that resizing makes.
const MAX_PIXELS: u64 = 1 << 26;
/// Files that are meant as images, though only the first three kinds can be read.
const EXTENSIONS: [&str; 10] = ["png", "jpg", "jpeg", "gif", "bmp", "tif", "tiff", "webp", "heic", "dcm"];
/// The weights of red, green and blue in ITU-R BT.601, which Pillow and torchvision use too.
const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

/// Black and white, if values that reach up to `greatest` are on one of the two usual scales.
pub fn usual_pixels(greatest: f64) -> Option<[f64; 2]> {
    [(0.75..=2.0, 1.0), (192.0..=512.0, 255.0)]
        .into_iter()
        .find(|(usual, _)| usual.contains(&greatest))
        .map(|(_, white)| [0.0, white])
}

/// The width and height of images for a model with so many inputs.
pub fn size(picture: Picture, inputs: usize) -> Result<[u32; 2]> {
    let [width, height] = picture.size.unwrap_or([inputs.isqrt() as u32; 2]);
    let fits = u64::from(width) * u64::from(height) == inputs as u64;
    require!(fits, Error::ImageSize { inputs, width, height });
    Ok([width, height])
}

pub fn is_image(path: &Path) -> bool {
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let looks_so = || ImageReader::new(std::io::BufReader::new(std::fs::File::open(path)?)).with_guessed_format();
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
        || (extension.is_empty() && path.is_file() && looks_so().is_ok_and(|reader| reader.format().is_some()))
}

/// The image as a viewer shows it, upright and on white, row by row from black at 0 to white at 1.
pub fn read(path: &Path, [width, height]: [u32; 2]) -> Result<Vec<f32>> {
    let colour = decode(path, height).within(|| format!("cannot read the image {}", path.display()))?;
    let grey = ImageBuffer::from_fn(colour.width(), colour.height(), |x, y| {
        let [red, green, blue, alpha] = colour[(x, y)].0.map(|part| f32::from(part) / f32::from(u16::MAX));
        Luma([(alpha * (LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue) + (1.0 - alpha)).min(1.0)])
    });
    drop(colour);
    Ok(resize(&grey, width, height, FilterType::Triangle).into_raw())
}

/// Checks the size in the header against the limits, and only then decodes the image and turns it upright.
fn decode(path: &Path, scaled_height: u32) -> Result<ImageBuffer<image::Rgba<u16>, Vec<u16>>> {
    let reader = ImageReader::new(std::io::BufReader::new(std::fs::File::open(path)?));
    let mut decoder = reader.with_guessed_format()?.into_decoder().map_err(|cause| match cause {
        ImageError::Unsupported(_) => Error::invalid("it is not a PNG or JPEG image; convert it to one"),
        cause => Error::invalid(cause),
    })?;
    let (wide, high) = decoder.dimensions();
    require!(u64::from(wide) * u64::from(high) <= MAX_PIXELS, "it has more than {MAX_PIXELS} pixels; scale it down");
    let orientation = decoder.orientation().map_err(Error::invalid)?;
    let upright_width = match orientation {
        Orientation::NoTransforms
        | Orientation::Rotate180
        | Orientation::FlipHorizontal
        | Orientation::FlipVertical => wide,
        _ => high,
    };
    // Resizing scales the height first, into a copy with the old width and 16 bytes a pixel.
    let widest = MAX_PIXELS / u64::from(scaled_height.max(1));
    require!(u64::from(upright_width) <= widest, "it is more than {widest} pixels wide; scale it down");
    let mut image = DynamicImage::from_decoder(decoder).map_err(Error::invalid)?;
    image.apply_orientation(orientation);
    Ok(image.into_rgba16())
}

#[cfg(test)]
mod tests {
    use std::error::Error;

    use super::*;

    #[test]
    fn a_thin_image_is_refused_if_scaling_it_would_exceed_the_limit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("thin.png");
        image::GrayImage::from_pixel(20_000, 1, Luma([255])).save(&path).unwrap();
        let refusal = read(&path, [1, 4096]).unwrap_err().source().unwrap().to_string();
        assert_eq!(refusal, "it is more than 16384 pixels wide; scale it down");
        assert!(read(&path, [2, 2]).unwrap().iter().all(|grey| (grey - 1.0).abs() < 1e-3));
    }
}
