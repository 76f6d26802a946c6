// A camera that circles a target on the ground. z is up; the screen is in CSS pixels.
const FOCAL = 1.9; // in halves of the view's shorter side
export const SLANT = 0.9; // rad above the horizon
export const OVERHEAD = Math.PI / 2;

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];

export class Camera {
  target = [0, 0, 0];
  yaw = 1.1; // the direction in which it looks
  pitch = SLANT;
  distance = 11;
  width = 1;
  height = 1;

  // Call it after any change.
  update() {
    this.pitch = clamp(this.pitch, 0.15, OVERHEAD);
    this.distance = clamp(this.distance, 2, 400);
    const cos = Math.cos(this.yaw);
    const sin = Math.sin(this.yaw);
    const level = Math.cos(this.pitch);
    const steep = Math.sin(this.pitch);
    this.forward = [cos * level, sin * level, -steep];
    this.right = [sin, -cos, 0];
    this.up = [cos * steep, sin * steep, level];
    this.eye = this.target.map((value, axis) => value - this.distance * this.forward[axis]);
    this.focal = (FOCAL * Math.min(this.width, this.height)) / 2;
  }

  // [x, y] on the screen, or null behind the camera.
  project(point) {
    const offset = point.map((value, axis) => value - this.eye[axis]);
    const scale = this.focal / dot(offset, this.forward);
    if (!(scale > 0 && scale < this.focal * 10)) return null;
    return [
      this.width / 2 + scale * dot(offset, this.right),
      this.height / 2 - scale * dot(offset, this.up),
    ];
  }

  // The unit direction from the eye through a point of the screen.
  ray([x, y]) {
    const across = (x - this.width / 2) / this.focal;
    const above = (this.height / 2 - y) / this.focal;
    const length = Math.hypot(1, across, above);
    return this.forward.map(
      (ahead, axis) => (ahead + across * this.right[axis] + above * this.up[axis]) / length,
    );
  }

  // Where that ray meets the plane at a height, or null.
  onPlane(pixel, z) {
    const ray = this.ray(pixel);
    const range = (z - this.eye[2]) / ray[2];
    if (!(range > 0 && range < 8 * this.distance)) return null;
    return this.eye.map((value, axis) => value + range * ray[axis]);
  }

  // Move so that the ground under one pixel comes to lie under another.
  pan(from, to) {
    const [before, after] = [from, to].map((pixel) => this.onPlane(pixel, this.target[2]));
    if (before && after) this.target = this.target.map((v, axis) => v + before[axis] - after[axis]);
  }
}
