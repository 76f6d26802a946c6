// Draws the ground with WebGL. Boxes give the shape, and each cell's colour comes from a texture.
export const HEIGHT_COLOURS = ["#4f86b8", "#86c5b6", "#d6e6b2", "#f7d58a"];
export const RISK_COLOURS = ["#cfe6d0", "#f4e27a", "#f0a040", "#d0342c"];
const COLOURINGS = ["rule", "height", "risk"];
const FAR = 1e9;

const VERTEX = `#version 300 es
uniform vec3 corner; // of the tile, from the eye
uniform vec3 unit;
uniform mat3 view;
uniform vec2 zoom;
in vec4 vertex;
out vec2 cell;
flat out float light;
const vec2 INWARD[5] = vec2[](vec2(0), vec2(0, 1), vec2(-1, 0), vec2(0, -1), vec2(1, 0));
const float LIGHT[5] = float[](1.0, 0.8, 0.7, 0.6, 0.74);
void main() {
  vec3 seen = (corner + unit * vertex.xyz) * view;
  cell = vertex.xy + 0.05 * INWARD[int(vertex.w)];
  light = LIGHT[int(vertex.w)];
  gl_Position = vec4(zoom * seen.xy, 1.0005 * seen.z - 1.0, seen.z);
}`;

const FRAGMENT = `#version 300 es
precision highp float;
uniform highp isampler2D planes;
uniform int colouring;
uniform int stairs; // its rule
uniform int firstHazard; // the rules from here on keep their colour
uniform vec2 levels; // that are shown, in the tile's units
uniform vec2 heights; // at the ends of the ramp, likewise
uniform vec3 rules[8];
uniform vec3 ramp[4];
in vec2 cell;
flat in float light;
out vec4 colour;
int plane(int number) {
  int side = textureSize(planes, 0).x;
  return texelFetch(planes, clamp(ivec2(cell), 0, side - 1) + ivec2(0, number * side), 0).r;
}
void main() {
  float level = float(plane(1));
  int rule = plane(2);
  if (rule == 0 || level < levels.x || level >= levels.y) discard;
  float high = (float(plane(0)) - heights.x) / (heights.y - heights.x);
  float along = 3.0 * clamp(colouring == 1 ? high : float(plane(3)) / 100.0, 0.0, 0.999);
  vec3 paint = mix(ramp[int(along)], ramp[int(along) + 1], fract(along));
  if (colouring == 0 || (colouring == 2 && rule >= firstHazard)) paint = rules[rule];
  if (rule == stairs) paint *= 0.93 + 0.1 * cos(0.33 * float(plane(0))); // tells treads apart
  colour = vec4(paint * light * (colouring == 1 ? 1.0 : 0.86 + 0.3 * clamp(high, 0.0, 0.45)), 1);
}`;

const channels = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16) / 255);

export class GroundPainter {
  #uniforms = {};

  // Throws if the browser has no WebGL 2.
  constructor(canvas) {
    const gl = canvas.getContext("webgl2", { antialias: false });
    if (!gl) throw new Error("this browser has no WebGL 2, so the ground cannot be drawn");
    this.gl = gl;
    this.program = gl.createProgram();
    for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.enableVertexAttribArray(0);
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);
  }

  release(tile) {
    for (const { buffer, texture } of tile?.meshes ?? []) {
      this.gl.deleteBuffer(buffer);
      this.gl.deleteTexture(texture);
    }
  }

  // `levels` and `heights` are each [low, high], in metres.
  draw(ground, setup, camera, { colouring, levels, heights }) {
    const gl = this.gl;
    const { side, cell, height, level } = ground.units;
    const palette = new Float32Array(3 * 8);
    for (const [number, , , colour] of setup.rules) palette.set(channels(colour), 3 * number);
    gl.viewport(0, 0, gl.canvas.width, gl.canvas.height);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniform3f(this.#at("unit"), cell, cell, height);
    gl.uniformMatrix3fv(this.#at("view"), false, [camera.right, camera.up, camera.forward].flat());
    gl.uniform2fv(this.#at("zoom"), [camera.width, camera.height].map((px) => (2 * camera.focal) / px));
    gl.uniform1i(this.#at("colouring"), COLOURINGS.indexOf(colouring));
    gl.uniform1i(this.#at("stairs"), ground.rules.STAIRS);
    gl.uniform1i(this.#at("firstHazard"), ground.rules.FORBIDDEN);
    gl.uniform3fv(this.#at("rules"), palette);
    gl.uniform3fv(this.#at("ramp"), (colouring === "risk" ? RISK_COLOURS : HEIGHT_COLOURS).flatMap(channels));
    for (const tile of ground.tiles.values()) {
      const corner = [tile.column * side * cell, tile.row * side * cell, tile.base];
      const above = (metres, unit) => metres.map((z) => Math.max(Math.min((z - tile.base) / unit, FAR), -FAR));
      gl.uniform3fv(this.#at("corner"), corner.map((value, axis) => value - camera.eye[axis]));
      gl.uniform2fv(this.#at("levels"), above(levels, level));
      gl.uniform2fv(this.#at("heights"), above(heights, height));
      tile.meshes ??= tile.surfaces.map((planes) => this.#upload(ground.mesh(planes), planes, side));
      for (const { buffer, texture, count } of tile.meshes) {
        gl.bindTexture(gl.TEXTURE_2D, texture);
        gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
        gl.vertexAttribPointer(0, 4, gl.SHORT, false, 0, 0);
        gl.drawArrays(gl.TRIANGLES, 0, count);
      }
    }
  }

  #at(name) {
    return (this.#uniforms[name] ??= this.gl.getUniformLocation(this.program, name));
  }

  #upload(vertices, planes, side) {
    const gl = this.gl;
    const buffer = gl.createBuffer();
    gl.bindBuffer(gl.ARRAY_BUFFER, buffer);
    gl.bufferData(gl.ARRAY_BUFFER, vertices, gl.STATIC_DRAW);
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.R16I, side, planes.length / side, 0, gl.RED_INTEGER, gl.SHORT, planes);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.NEAREST);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MAG_FILTER, gl.NEAREST);
    return { buffer, texture, count: vertices.length / 4 };
  }
}
