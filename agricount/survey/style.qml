{% macro symbol(number, kind, layer, options) %}
<symbol name="{{ number }}" type="{{ kind }}" alpha="1">
  <layer class="{{ layer }}" enabled="1">
    <Option type="Map">
    {% for name, value in options.items() %}
      <Option name="{{ name }}" type="QString" value="{{ value }}"/>
    {% endfor %}
    </Option>
  </layer>
</symbol>
{% endmacro %}
{% macro rgba(colour) %}{% for n in (1, 3, 5) %}{{ colour[n:n + 2] | int(base=16) }},{% endfor %}255{% endmacro %}
<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling" labelsEnabled="{{ 1 if label else 0 }}">
{% if points %}
<renderer-v2 type="categorizedSymbol" attr="class">
  <categories>
  {% for name in points %}
    <category value="{{ name }}" label="{{ name }}" symbol="{{ loop.index0 }}" render="true"/>
  {% endfor %}
    {# QGIS draws every other value, and NULL, with the category whose value is empty. #}
    <category value="" label="no class" symbol="{{ points | length }}" render="true"/>
  </categories>
  <symbols>
  {% for colour in points.values() %}
    {{ symbol(loop.index0, "marker", "SimpleMarker", {"name": "circle", "color": rgba(colour), "outline_style": "no", "size": size_mm}) }}
  {% endfor %}
    {{ symbol(points | length, "marker", "SimpleMarker", {"name": "diamond", "color": rgba(other), "size": 3 * size_mm}) }}
  </symbols>
</renderer-v2>
{% elif steps %}
<renderer-v2 type="graduatedSymbol" attr="{{ field }}" graduatedMethod="GraduatedColor">
  <ranges>
  {% for low, high, _ in steps %}
    <range lower="{{ low }}" upper="{{ high }}" label="{{ '%g to %g' % (low, high) }}" symbol="{{ loop.index0 }}" render="true"/>
  {% endfor %}
  </ranges>
  <symbols>
  {% for _, _, colour in steps %}
    {{ symbol(loop.index0, "fill", "SimpleFill", {"color": rgba(colour), "outline_style": "no"}) }}
  {% endfor %}
  </symbols>
</renderer-v2>
{% else %}
<renderer-v2 type="singleSymbol">
  <symbols>
  {% if line %}
    {{ symbol(0, "line", "SimpleLine", {"line_color": rgba(line), "line_width": width_mm, "capstyle": "flat"}) }}
  {% else %}
    {{ symbol(0, "fill", "SimpleFill", {"style": "no", "outline_color": rgba(outline), "outline_width": width_mm}) }}
  {% endif %}
  </symbols>
</renderer-v2>
{% endif %}
{% if label %}
<labeling type="simple">
  <settings>
    <text-style fieldName="{{ label }}" fontSize="12" textColor="0,0,0,255">
      <text-buffer bufferDraw="1" bufferSize="1" bufferColor="255,255,255,255"/>
    </text-style>
    <placement placement="{{ 2 if line else 1 }}"/>
    <rendering drawLabels="1"/>
  </settings>
</labeling>
{% endif %}
</qgis>
