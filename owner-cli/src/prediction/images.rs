//! PNG and JPEG files as rows of grey pixels.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use image::imageops::{FilterType, resize};
use image::{DynamicImage, ImageBuffer, ImageDecoder, ImageError, ImageReader, Luma};
use protocol::model::Picture;

const MAX_PIXELS: u64 = 1 << 26;
/// Files that are meant as images, though only the first three kinds can be read.
const EXTENSIONS: [&str; 10] = ["png", "jpg", "jpeg", "gif", "bmp", "tif", "tiff", "webp", "heic", "dcm"];
/// The weights of red, green and blue in ITU-R BT.601, which Pillow and torchvision use too.
const LUMA: [f32; 3] = [0.299, 0.587, 0.114];

/// How an image becomes a row.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Images")]
pub struct ImageArgs {
    /// The size that images are scaled to [default: the model's, or a square]
    #[arg(long, value_name = "WIDTHxHEIGHT", value_parser = |text: &str| pair::<u32>(text, 'x'))]
    image: Option<[u32; 2]>,
    /// The values of black and of white that the model was trained on [default: the model's, or 0,1]
    #[arg(long, value_name = "BLACK,WHITE", allow_hyphen_values = true, value_parser = ends)]
    pixels: Option<[f64; 2]>,
}

fn pair<T: std::str::FromStr>(text: &str, separator: char) -> Result<[T; 2], String> {
    let parts = text.split_once(separator).and_then(|(a, b)| Some([a.trim().parse().ok()?, b.trim().parse().ok()?]));
    parts.ok_or_else(|| format!("give two numbers with `{separator}` between them"))
}

/// Two different numbers.
pub fn ends(text: &str) -> Result<[f64; 2], String> {
    let [first, second] = pair::<f64>(text, ',')?;
    (first - second).is_normal().then_some([first, second]).ok_or_else(|| "give two different numbers".into())
}

impl ImageArgs {
    /// What the flags say, and otherwise what the model does.
    pub(super) fn over(&self, model: Picture) -> Picture {
        Picture { size: self.image.or(model.size), pixels: self.pixels.or(model.pixels) }
    }
}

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
    ensure!(
        fits,
        "the model has {inputs} inputs, which are no grey image of {width}x{height}; pass --image WIDTHxHEIGHT"
    );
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
    let decode = || {
        let reader = ImageReader::new(std::io::BufReader::new(std::fs::File::open(path)?));
        let mut decoder = match reader.with_guessed_format()?.into_decoder() {
            Err(ImageError::Unsupported(_)) => bail!("it is not a PNG or JPEG image; convert it to one"),
            decoder => decoder?,
        };
        let (wide, high) = decoder.dimensions();
        ensure!(u64::from(wide) * u64::from(high) <= MAX_PIXELS, "it has more than {MAX_PIXELS} pixels; scale it down");
        let orientation = decoder.orientation()?;
        let mut image = DynamicImage::from_decoder(decoder)?;
        image.apply_orientation(orientation);
        Ok(image.into_rgba16())
    };
    let colour = decode().with_context(|| format!("cannot read the image {}", path.display()))?;
    let grey = ImageBuffer::from_fn(colour.width(), colour.height(), |x, y| {
        let [red, green, blue, alpha] = colour[(x, y)].0.map(|part| f32::from(part) / f32::from(u16::MAX));
        Luma([(alpha * (LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue) + (1.0 - alpha)).min(1.0)])
    });
    Ok(resize(&grey, width, height, FilterType::Triangle).into_raw())
}
