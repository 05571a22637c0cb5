{# Both files of a WPML mission: template.kml if `editable`, and otherwise waylines.wpml. #}
{% set stop_at_point = "toPointAndStopWithDiscontinuityCurvature" %}
{% macro heading(yaw_deg) %}
          <wpml:waypointHeadingMode>smoothTransition</wpml:waypointHeadingMode>
          <wpml:waypointHeadingAngle>{{ yaw_deg }}</wpml:waypointHeadingAngle>
          <wpml:waypointPoiPoint>0.000000,0.000000,0.000000</wpml:waypointPoiPoint>
  {% if not editable %}
          <wpml:waypointHeadingAngleEnable>1</wpml:waypointHeadingAngleEnable>
  {% endif %}
          <wpml:waypointHeadingPathMode>followBadArc</wpml:waypointHeadingPathMode>
          <wpml:waypointHeadingPoiIndex>0</wpml:waypointHeadingPoiIndex>
{%- endmacro %}
{% macro tilt() %}
            <wpml:actionActuatorFunc>gimbalRotate</wpml:actionActuatorFunc>
            <wpml:actionActuatorFuncParam>
              <wpml:gimbalHeadingYawBase>{{ "aircraft" if for_fly else "north" }}</wpml:gimbalHeadingYawBase>
              <wpml:gimbalRotateMode>absoluteAngle</wpml:gimbalRotateMode>
              <wpml:gimbalPitchRotateEnable>1</wpml:gimbalPitchRotateEnable>
              <wpml:gimbalPitchRotateAngle>{{ pitch_deg }}</wpml:gimbalPitchRotateAngle>
              <wpml:gimbalRollRotateEnable>0</wpml:gimbalRollRotateEnable>
              <wpml:gimbalRollRotateAngle>0</wpml:gimbalRollRotateAngle>
              <wpml:gimbalYawRotateEnable>0</wpml:gimbalYawRotateEnable>
              <wpml:gimbalYawRotateAngle>0</wpml:gimbalYawRotateAngle>
              <wpml:gimbalRotateTimeEnable>0</wpml:gimbalRotateTimeEnable>
              <wpml:gimbalRotateTime>0</wpml:gimbalRotateTime>
              <wpml:payloadPositionIndex>0</wpml:payloadPositionIndex>
            </wpml:actionActuatorFuncParam>
{%- endmacro %}
{% macro hover(seconds) %}
            <wpml:actionActuatorFunc>hover</wpml:actionActuatorFunc>
            <wpml:actionActuatorFuncParam>
              <wpml:hoverTime>{{ "%g" % seconds }}</wpml:hoverTime>
            </wpml:actionActuatorFuncParam>
{%- endmacro %}
{% macro take_photo(at) %}
            <wpml:actionActuatorFunc>takePhoto</wpml:actionActuatorFunc>
            <wpml:actionActuatorFuncParam>
              <wpml:payloadPositionIndex>0</wpml:payloadPositionIndex>
  {% if not for_fly %}
              <wpml:fileSuffix>wp{{ at.Index }}</wpml:fileSuffix>
              <wpml:payloadLensIndex>{{ codes.lens }}</wpml:payloadLensIndex>
  {% endif %}
              <wpml:useGlobalPayloadLensIndex>0</wpml:useGlobalPayloadLensIndex>
            </wpml:actionActuatorFuncParam>
{%- endmacro %}
{# Only this action can choose the tele lens. The zeros say that it looks for no stored target. #}
{% macro take_tele_photo(at) %}
            <wpml:actionActuatorFunc>orientedShoot</wpml:actionActuatorFunc>
            <wpml:actionActuatorFuncParam>
              <wpml:gimbalPitchRotateAngle>{{ pitch_deg }}</wpml:gimbalPitchRotateAngle>
              <wpml:gimbalRollRotateAngle>0</wpml:gimbalRollRotateAngle>
              <wpml:gimbalYawRotateAngle>{{ at.yaw_deg }}</wpml:gimbalYawRotateAngle>
              <wpml:focusX>0</wpml:focusX>
              <wpml:focusY>0</wpml:focusY>
              <wpml:focusRegionWidth>0</wpml:focusRegionWidth>
              <wpml:focusRegionHeight>0</wpml:focusRegionHeight>
              <wpml:focalLength>{{ "%g" % codes.zoom_mm }}</wpml:focalLength>
              <wpml:aircraftHeading>{{ at.yaw_deg }}</wpml:aircraftHeading>
              <wpml:accurateFrameValid>0</wpml:accurateFrameValid>
              <wpml:payloadPositionIndex>0</wpml:payloadPositionIndex>
              <wpml:useGlobalPayloadLensIndex>0</wpml:useGlobalPayloadLensIndex>
              <wpml:targetAngle>0</wpml:targetAngle>
              <wpml:actionUUID>{{ photo_id(at) }}</wpml:actionUUID>
              <wpml:imageWidth>0</wpml:imageWidth>
              <wpml:imageHeight>0</wpml:imageHeight>
              <wpml:AFPos>0</wpml:AFPos>
              <wpml:gimbalPort>0</wpml:gimbalPort>
              <wpml:orientedCameraType>{{ codes.payload }}</wpml:orientedCameraType>
              <wpml:orientedFilePath>{{ photo_id(at) }}</wpml:orientedFilePath>
              <wpml:orientedFileMD5/>
              <wpml:orientedFileSize>0</wpml:orientedFileSize>
              <wpml:orientedPhotoMode>normalPhoto</wpml:orientedPhotoMode>
            </wpml:actionActuatorFuncParam>
{%- endmacro %}
{% macro action_group(at) %}
  {% if at.photo %}
    {% set shoot = take_tele_photo(at) if not for_fly and codes.zoom_mm else take_photo(at) %}
    {% set actions = [hover(at.hold_s), shoot] if at.hold_s else [shoot] %}
  {% else %}
    {% set actions = [tilt()] %}
  {% endif %}
        <wpml:actionGroup>
          <wpml:actionGroupId>{{ at.group }}</wpml:actionGroupId>
          <wpml:actionGroupStartIndex>{{ at.Index }}</wpml:actionGroupStartIndex>
          <wpml:actionGroupEndIndex>{{ at.Index }}</wpml:actionGroupEndIndex>
          <wpml:actionGroupMode>{{ "parallel" if for_fly else "sequence" }}</wpml:actionGroupMode>
          <wpml:actionTrigger>
            <wpml:actionTriggerType>reachPoint</wpml:actionTriggerType>
          </wpml:actionTrigger>
  {% for action in actions %}
          <wpml:action>
            {# DJI Fly numbers actions through the whole file, and Pilot 2 within each group. #}
            <wpml:actionId>{{ 2 * at.group + loop.index if for_fly else loop.index0 }}</wpml:actionId>
{{ action }}
          </wpml:action>
  {% endfor %}
        </wpml:actionGroup>
{%- endmacro %}
<?xml version="1.0" encoding="UTF-8"?>
<kml xmlns="http://www.opengis.net/kml/2.2" xmlns:wpml="{{ namespace }}">
  <Document>
{% if editable %}
  {% if for_fly %}
    <wpml:author>fly</wpml:author>
  {% endif %}
    <wpml:createTime>{{ now_ms }}</wpml:createTime>
    <wpml:updateTime>{{ now_ms }}</wpml:updateTime>
{% endif %}
    <wpml:missionConfig>
      <wpml:flyToWaylineMode>safely</wpml:flyToWaylineMode>
      <wpml:finishAction>goHome</wpml:finishAction>
      <wpml:exitOnRCLost>executeLostAction</wpml:exitOnRCLost>
      <wpml:executeRCLostAction>goBack</wpml:executeRCLostAction>
{% if not for_fly %}
      <wpml:takeOffSecurityHeight>{{ waypoints[0].height_m }}</wpml:takeOffSecurityHeight>
{% endif %}
      <wpml:globalTransitionalSpeed>{{ route.cruise_m_s }}</wpml:globalTransitionalSpeed>
{% if not for_fly and not editable %}
      <wpml:globalRTHHeight>{{ route.return_height_m }}</wpml:globalRTHHeight>
{% endif %}
      <wpml:droneInfo>
        {# DJI Fly writes the same code for each of its drones. #}
        <wpml:droneEnumValue>{{ 68 if for_fly else codes.aircraft }}</wpml:droneEnumValue>
        <wpml:droneSubEnumValue>{{ 0 if for_fly else codes.variant }}</wpml:droneSubEnumValue>
      </wpml:droneInfo>
{% if not for_fly %}
      <wpml:payloadInfo>
        <wpml:payloadEnumValue>{{ codes.payload }}</wpml:payloadEnumValue>
        <wpml:payloadSubEnumValue>0</wpml:payloadSubEnumValue>
        <wpml:payloadPositionIndex>0</wpml:payloadPositionIndex>
      </wpml:payloadInfo>
{% endif %}
    </wpml:missionConfig>
{% if not (for_fly and editable) %}
    <Folder>
  {% if editable %}
      <wpml:templateType>waypoint</wpml:templateType>
      <wpml:templateId>0</wpml:templateId>
      <wpml:waylineCoordinateSysParam>
        <wpml:coordinateMode>WGS84</wpml:coordinateMode>
        <wpml:heightMode>relativeToStartPoint</wpml:heightMode>
        <wpml:positioningType>GPS</wpml:positioningType>
      </wpml:waylineCoordinateSysParam>
      <wpml:autoFlightSpeed>{{ route.cruise_m_s }}</wpml:autoFlightSpeed>
      {# No waypoint uses this height. It is a safe one, in case the pilot adds a waypoint. #}
      <wpml:globalHeight>{{ route.return_height_m }}</wpml:globalHeight>
      <wpml:caliFlightEnable>0</wpml:caliFlightEnable>
      <wpml:gimbalPitchMode>manual</wpml:gimbalPitchMode>
      <wpml:globalWaypointHeadingParam>
{{ heading(waypoints[0].yaw_deg) }}
      </wpml:globalWaypointHeadingParam>
      <wpml:globalWaypointTurnMode>{{ stop_at_point }}</wpml:globalWaypointTurnMode>
      <wpml:globalUseStraightLine>1</wpml:globalUseStraightLine>
  {% else %}
      <wpml:templateId>0</wpml:templateId>
      <wpml:executeHeightMode>relativeToStartPoint</wpml:executeHeightMode>
      <wpml:waylineId>0</wpml:waylineId>
      <wpml:distance>{{ route.metres | round(1) }}</wpml:distance>
      <wpml:duration>{{ route.seconds | round(1) }}</wpml:duration>
      <wpml:autoFlightSpeed>{{ route.cruise_m_s }}</wpml:autoFlightSpeed>
  {% endif %}
  {% for at in waypoints %}
      <Placemark>
        <Point>
          <coordinates>{{ "%.8f,%.8f" % (at.lon, at.lat) }}</coordinates>
        </Point>
        <wpml:index>{{ at.Index }}</wpml:index>
    {% if editable %}
        <wpml:ellipsoidHeight>{{ at.height_m }}</wpml:ellipsoidHeight>
        <wpml:height>{{ at.height_m }}</wpml:height>
        <wpml:useGlobalHeight>0</wpml:useGlobalHeight>
        <wpml:useGlobalSpeed>0</wpml:useGlobalSpeed>
        <wpml:waypointSpeed>{{ at.speed_m_s }}</wpml:waypointSpeed>
        <wpml:useGlobalHeadingParam>0</wpml:useGlobalHeadingParam>
    {% else %}
        <wpml:executeHeight>{{ at.height_m }}</wpml:executeHeight>
        <wpml:waypointSpeed>{{ at.speed_m_s }}</wpml:waypointSpeed>
    {% endif %}
        <wpml:waypointHeadingParam>
{{ heading(at.yaw_deg) }}
        </wpml:waypointHeadingParam>
    {% if editable %}
        <wpml:useGlobalTurnParam>1</wpml:useGlobalTurnParam>
    {% else %}
        <wpml:waypointTurnParam>
          <wpml:waypointTurnMode>{{ stop_at_point }}</wpml:waypointTurnMode>
          <wpml:waypointTurnDampingDist>0</wpml:waypointTurnDampingDist>
        </wpml:waypointTurnParam>
    {% endif %}
        <wpml:useStraightLine>1</wpml:useStraightLine>
    {% if at.photo or at.tilts %}
{{ action_group(at) }}
    {% endif %}
    {% if not editable %}
        <wpml:waypointGimbalHeadingParam>
          <wpml:waypointGimbalPitchAngle>{{ pitch_deg }}</wpml:waypointGimbalPitchAngle>
          <wpml:waypointGimbalYawAngle>0</wpml:waypointGimbalYawAngle>
        </wpml:waypointGimbalHeadingParam>
    {% endif %}
    {% if not for_fly %}
        <wpml:isRisky>0</wpml:isRisky>
      {% if not editable %}
        <wpml:waypointWorkType>0</wpml:waypointWorkType>
      {% endif %}
    {% endif %}
      </Placemark>
  {% endfor %}
  {% if editable %}
      <wpml:payloadParam>
        <wpml:payloadPositionIndex>0</wpml:payloadPositionIndex>
        <wpml:imageFormat>{{ codes.lens }}</wpml:imageFormat>
      </wpml:payloadParam>
  {% endif %}
    </Folder>
{% endif %}
  </Document>
</kml>
