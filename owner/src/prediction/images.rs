//! PNG and JPEG files as rows of pixels.

use std::path::{Path, PathBuf};

use image::imageops::{FilterType, resize};
use image::metadata::Orientation;
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageError, ImageReader, Luma};
use protocol::model::{Colour, Picture};

use crate::error::{Error, Result, Within, require};

/// The most pixels in an image, and in the half-scaled copy that resizing makes.
const MAX_PIXELS: u64 = 1 << 26;
/// Files that are meant as images, though only the first three kinds can be read.
const EXTENSIONS: [&str; 10] = ["png", "jpg", "jpeg", "gif", "bmp", "tif", "tiff", "webp", "heic", "dcm"];
/// The weights of red, green and blue in ITU-R BT.601, which Pillow and torchvision use too.
const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

type Decoded = ImageBuffer<image::Rgba<u16>, Vec<u16>>;

/// Images as a model takes them.
pub struct Images {
    /// Their width and height.
    pub size: [u32; 2],
    pub colour: Option<Colour>,
    /// Each one's values, from black at 0 to white at 1.
    pub files: Vec<(PathBuf, Vec<f32>)>,
}

impl Images {
    /// Reads images for a model with so many inputs.
    pub fn read(files: &[PathBuf], picture: Picture, inputs: usize) -> Result<Self> {
        let (size, colour) = (size(picture, inputs)?, picture.colour);
        // These inputs make a grey square, but they could as well be an oblong in colour.
        let could_be_colour = picture.size.is_none() && colour.is_none() && inputs.is_multiple_of(3);
        let read = |path: &PathBuf| {
            let image = decode(path, size[1]).within(|| format!("cannot read the image {}", path.display()))?;
            let has_colour = || image.pixels().any(|pixel| pixel[0] != pixel[1] || pixel[1] != pixel[2]);
            require!(!(could_be_colour && has_colour()), Error::UnknownImageSize { inputs });
            Ok((path.clone(), levels(&image, size, colour)))
        };
        Ok(Self { size, colour, files: files.iter().map(read).collect::<Result<_>>()? })
    }
}

/// What the axes of a graph's input say of images.
pub fn declared(axes: &[usize]) -> Picture {
    let sizes: Vec<u32> = axes.iter().filter(|&&size| size > 1).map(|&size| size as u32).collect();
    let (size, colour) = match sizes[..] {
        [3, height, width] if width != 3 => (Some([width, height]), Some(Colour::ChannelsFirst)),
        [height, width, 3] if height != 3 => (Some([width, height]), Some(Colour::ChannelsLast)),
        // With further axes this size does not fit the inputs, so images are refused until they are explained.
        [.., height, width] => (Some([width, height]), None),
        _ => (None, None),
    };
    Picture { size, colour, pixels: None }
}

/// The width and height of images for a model with so many inputs.
pub fn size(picture: Picture, inputs: usize) -> Result<[u32; 2]> {
    let size_in = |channels: usize| picture.size.unwrap_or([(inputs / channels).isqrt() as u32; 2]);
    let fits =
        |channels| size_in(channels).map(u128::from).iter().product::<u128>() * channels as u128 == inputs as u128;
    let channels = if picture.colour.is_some() { 3 } else { 1 };
    let [width, height] = size_in(channels);
    require!(fits(channels) || !fits(3), Error::UnknownColour);
    require!(fits(channels), Error::ImageSize { inputs, width, height });
    Ok([width, height])
}

pub fn is_image(path: &Path) -> bool {
    if table::lent::is_lent(path) {
        return false;
    }
    let extension = path.extension().and_then(|extension| extension.to_str()).unwrap_or_default();
    let looks_so = || ImageReader::new(std::io::BufReader::new(std::fs::File::open(path)?)).with_guessed_format();
    EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
        || (extension.is_empty() && path.is_file() && looks_so().is_ok_and(|reader| reader.format().is_some()))
}

/// The image laid on white and scaled, row by row from black at 0 to white at 1.
fn levels(image: &Decoded, [width, height]: [u32; 2], colour: Option<Colour>) -> Vec<f32> {
    let plane = |weights: [f32; 3]| {
        let plane = ImageBuffer::from_fn(image.width(), image.height(), |x, y| {
            let [red, green, blue, alpha] = image[(x, y)].0.map(|part| f32::from(part) / f32::from(u16::MAX));
            Luma([(alpha * (weights[0] * red + weights[1] * green + weights[2] * blue) + (1.0 - alpha)).min(1.0)])
        });
        resize(&plane, width, height, FilterType::Triangle).into_raw()
    };
    let Some(colour) = colour else { return plane(LUMA) };
    let planes = [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]].map(plane);
    match colour {
        Colour::ChannelsFirst => planes.concat(),
        Colour::ChannelsLast => (0..3 * planes[0].len()).map(|at| planes[at % 3][at / 3]).collect(),
    }
}

/// Checks the size in the header against the limits, and only then decodes the image and turns it upright.
fn decode(path: &Path, scaled_height: u32) -> Result<Decoded> {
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

    fn read(path: &Path, axes: &[usize], size: Option<[u32; 2]>) -> Result<Vec<f32>> {
        let picture = Picture { size: size.or(declared(axes).size), ..declared(axes) };
        Ok(Images::read(&[path.into()], picture, axes.iter().product())?.files.remove(0).1)
    }

    #[test]
    fn a_thin_image_is_refused_if_scaling_it_would_exceed_the_limit() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("thin.png");
        image::GrayImage::from_pixel(20_000, 1, Luma([255])).save(&path).unwrap();
        let refusal = read(&path, &[4096, 1], Some([1, 4096])).unwrap_err().source().unwrap().to_string();
        assert_eq!(refusal, "it is more than 16384 pixels wide; scale it down");
        assert!(read(&path, &[2, 2], None).unwrap().iter().all(|grey| (grey - 1.0).abs() < 1e-3));
    }

    #[test]
    fn a_colour_model_gets_colour_in_its_own_order_or_a_question() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("colour.png");
        let [r, g, b, w] = [[255, 0, 0], [0, 255, 0], [0, 0, 255], [255; 3]];
        image::RgbImage::from_raw(2, 2, [r, g, b, w].concat()).unwrap().save(&path).unwrap();
        let values = |axes| read(&path, axes, None).unwrap().iter().map(|&x| x.round() as u8).collect::<Vec<_>>();
        assert_eq!(values(&[3, 2, 2]), [1, 0, 0, 1, 0, 1, 0, 1, 0, 0, 1, 1]);
        assert_eq!(values(&[2, 2, 3]), [1, 0, 0, 0, 1, 0, 0, 0, 1, 1, 1, 1]);
        assert!(matches!(read(&path, &[12], None), Err(crate::Error::UnknownColour)));
        assert!(matches!(read(&path, &[36], None), Err(crate::Error::UnknownImageSize { .. })));
        assert!(matches!(read(&path, &[4, 2, 2], None), Err(crate::Error::ImageSize { .. })));
    }
}
